/* What a cgroup v2 partition can be on this kernel, found without a write. */
#pragma once

#include "machine/cgroup_tree.h"

#define PARTITION_ISOLATED "isolated"
#define PARTITION_ROOT "root"

enum partition_support {
	SUPPORT_ISOLATED,
	SUPPORT_UNKNOWN, /* only a write of "isolated" can tell */
	SUPPORT_ROOT,
	/*
	 * Making any partition may unbind the per-CPU kernel workers for good, as on Linux 5.10.
	 * Their work then runs on the wrong CPUs, and can hang the machine.
	 */
	SUPPORT_NONE,
};

/* hierarchy is of version 2. */
enum partition_support partition_support_find(const struct hierarchy *hierarchy,
					      const struct cgroup_tree *tree);
/* The same from the kernel's types alone, read below root. */
enum partition_support partition_support_by_names(const char *root);

/* Whether a partition can lie below a cgroup that is none, as from Linux 6.8. */
bool nesting_is_supported(const struct hierarchy *hierarchy);
/*
 * Up to Linux 6.10, cpuset.cpus.exclusive counts only within the same cgroup's cpuset.cpus. Setting
 * both works on every kernel, so this is also true where the kernel's types, below root, are
 * unknown.
 */
bool nesting_needs_lists(const char *root);
