/* Reads the cgroup hierarchy that holds cpuset. Groups have no leading slash: the root is "". */
#pragma once

#include "machine/tasks.h"

#include <limits.h>

#define CONTROLLER "cpuset"

struct hierarchy {
	char mount[PATH_MAX];
	int version;
	const char *prefix; /* "cpuset.", or "" on a noprefix mount */
};

/* It needs no root, and works on a read-only mount. */
int hierarchy_find(struct hierarchy *hierarchy, struct error *error);
/* The hierarchy of another controller, whose files are named in full. */
bool hierarchy_find_for(const char *controller, struct hierarchy *hierarchy);

/* Files are named without the "cpuset." prefix; those that start with "cgroup." have none. */
char *hierarchy_path(const struct hierarchy *hierarchy, const char *group, const char *file);
/* Each gives NULL if the file is not there. */
char *hierarchy_read(const struct hierarchy *hierarchy, const char *group, const char *file);
cpus_t *hierarchy_read_cpus(const struct hierarchy *hierarchy, const char *group, const char *file);
cpus_t *hierarchy_effective_cpus(const struct hierarchy *hierarchy, const char *group);

/* The name of the file that says which CPUs a group's tasks may use. */
const char *hierarchy_effective_file(const struct hierarchy *hierarchy);
/* The name of the file that lists a group's threads, and takes one. */
const char *hierarchy_threads_file(const struct hierarchy *hierarchy);

bool hierarchy_reads(const struct hierarchy *hierarchy, const char *group, const char *file,
		     const char *expected);
bool hierarchy_has(const struct hierarchy *hierarchy, const char *group);
/* Whether cpuset is enabled for the group's children. Always so on v1. */
bool hierarchy_delegates(const struct hierarchy *hierarchy, const char *group);
/* Appends the group's own threads to tids. */
void hierarchy_threads(const struct hierarchy *hierarchy, const char *group, struct pids *tids);

/* The cpuset that a task is in. NULL if the task is gone. */
char *cgroup_of_task(pid_t tid);
char *cgroup_of_task_for(pid_t tid, const char *controller);
/* Whether name is group itself or lies below it. */
bool cgroup_is_within(const char *name, const char *group);
/* The last part of a group's name. */
const char *cgroup_leaf(const char *name);
/* The group above; "" for one at the top. */
char *cgroup_parent(const char *name);
