/*
 * The names in the kernel's description of its own types (BTF), which anyone may read.
 *
 * setup goes by these, so they are not read with libbpf: before 1.0 it rejects the BTF of Linux
 * 6.0 and later, and it copies and indexes every type, in several times the time and memory.
 */
#pragma once

#include "base/common.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* Types, fields and functions that tell what a kernel can do. */
enum kernel_name {
	NAME_PARTITION_ROOT_STATE,
	NAME_PRS_ERR,
	NAME_USER_CPUS_PTR,
	NAME_PERR_ACCESS,
	NAME_FAIR_SERVER,
	NAME_WORKQUEUE_HOUSEKEEPING,
	KERNEL_NAME_COUNT
};

/*
 * Reads megabytes, below root; for the running kernel, only once. A kernel that does not describe
 * itself has no names.
 */
bool kernel_has_name(const char *root, enum kernel_name name);
