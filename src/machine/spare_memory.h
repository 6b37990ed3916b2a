/* How many bytes could be touched before the kernel would swap or kill. The library uses this. */
#pragma once

#include "machine/hierarchy.h"

/* For the calling thread, within the machine's memory and its cgroups' limits. */
int64_t spare_memory(void);
/* Within the limits of a memory cgroup and of those above it. INT64_MAX if none has one. */
int64_t spare_memory_in(const struct hierarchy *hierarchy, const char *group);
