/* The cgroup hierarchy that holds cpuset, through libcgroup. The root group's name is "". */
#pragma once

#include "cpuset/setting.h"
#include "machine/tasks.h"

struct hierarchy {
	char *mount;
	int version;
	const char *prefix; /* "cpuset.", or "" on a noprefix mount */
};

int hierarchy_find(struct hierarchy *hierarchy, struct error *error);
void hierarchy_free(struct hierarchy *hierarchy);

/* Files are named without the "cpuset." prefix; those that start with "cgroup." have none. */
char *hierarchy_path(const struct hierarchy *hierarchy, const char *group, const char *file);
/* NULL if the file is not there. */
char *hierarchy_read(const struct hierarchy *hierarchy, const char *group, const char *file);
bool hierarchy_reads(const struct hierarchy *hierarchy, const char *group, const char *file,
		     const char *expected);
cpus_t *hierarchy_effective_cpus(const struct hierarchy *hierarchy, const char *group);
bool hierarchy_has(const struct hierarchy *hierarchy, const char *group);
/* Whether cpuset is enabled for the group's children. Always so on v1. */
bool hierarchy_delegates(const struct hierarchy *hierarchy, const char *group);
void hierarchy_threads(const struct hierarchy *hierarchy, const char *group, struct pids *tids);

struct cgroup_entry {
	char *name;
	bool top_level;
	cpus_t *claimed;   /* cpuset.cpus; empty if it has none */
	cpus_t *effective; /* what its tasks may use */
};

struct cgroup_tree {
	struct cgroup_entry *items; /* the root first, and parents before their children */
	size_t count;
};

void hierarchy_tree(const struct hierarchy *hierarchy, struct cgroup_tree *tree);
void cgroup_tree_free(struct cgroup_tree *tree);
#define auto_cgroup_tree CLEANUP(cgroup_tree_free)
/* Whether name is group itself or lies below it. */
bool cgroup_is_within(const char *name, const char *group);

int hierarchy_create(const struct hierarchy *hierarchy, const char *group, struct error *error);
int hierarchy_set(const struct hierarchy *hierarchy, const char *group, const char *file,
		  const char *value, struct error *error);
int hierarchy_delegate(const struct hierarchy *hierarchy, const char *group, bool enable,
		       struct error *error);
/* Into one of our groups. It moves one thread on v1, and its whole process on v2. */
int hierarchy_attach(const char *group, pid_t tid, struct error *error);
/* The same into any group: on v2, libcgroup refuses those that lack the controller. */
int hierarchy_return(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		     struct error *error);
int hierarchy_delete(const struct hierarchy *hierarchy, const char *group, struct error *error);
