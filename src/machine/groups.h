/* quietcore's own partitions, as anyone can see them: without root, the journal or libcgroup. */
#pragma once

#include "base/json.h"
#include "machine/hierarchy.h"
#include "machine/isolation.h"

#define GROUP_PREFIX "quietcore-"
#define GROUP_WORKER GROUP_PREFIX "worker"
#define GROUP_LOAD GROUP_PREFIX "load"
#define GROUP_HOUSEKEEPING GROUP_PREFIX "housekeeping" /* cgroup v1 only */
/* Inside a slice, for the kernel threads that rules bring in. */
#define KERNEL_THREADS_GROUP "kernel-threads"

/* A copy of the spec in force, for those who may not read the journal. */
#define PUBLIC_SPEC "/run/quietcore.json"

/* NULL if there is none, or if it is not root's. */
json_t *public_spec_read(void);
/* The scope that a group is in force with now; ISOLATION_NONE if it has no cpuset. */
enum isolation group_isolation(const struct hierarchy *hierarchy, const char *group);
/*
 * The CPUs of the partition that the task is in; else of the one named worker, or the only one.
 * NULL if there is no such partition.
 */
cpus_t *partition_cpus_for_task(pid_t tid);
/* The scope of the partition that a thread is in; else affinity if it has one CPU. */
enum isolation isolation_of_task(pid_t tid);
