/* quietcore's own cpusets, as anyone can see them: without root, the journal or libcgroup. */
#pragma once

#include "machine/isolation.h"
#include "machine/topology.h"

#define GROUP_WORKER "quietcore-worker"
#define GROUP_LOAD "quietcore-load"
#define GROUP_HOUSEKEEPING "quietcore-housekeeping" /* cgroup v1 only */

/* A file of one of these groups, named without its "cpuset." prefix. NULL if there is none. */
char *group_read(const char *group, const char *name);
/* The CPUs that the group was given. NULL if it is not there. */
cpus_t *group_cpus(const char *group);
/* The scope that the worker's group is in force with now; ISOLATION_NONE if there is none. */
enum isolation group_isolation(void);
/* The cpuset that a task is in, without the leading slash: "" for the root. NULL if it is gone. */
char *group_of_task(pid_t tid);
bool group_is_partition(const char *group);
/* The partition's scope for a thread in the worker's group; else affinity if it has one CPU. */
enum isolation isolation_of_task(pid_t tid);
/* Lets a layout be chosen as if no partition were up. */
void groups_lend_cpus(struct topology *topology);
