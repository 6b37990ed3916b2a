/* systemd's units, as their names and cgroups show them. */
#pragma once

#include "base/notes.h"
#include "machine/hierarchy.h"

#define SLICE_PREFIX "quietcore_"

bool unit_is_slice(const char *name);
/* Whether a cgroup's name is that of a unit whose cpuset systemd manages. */
bool cgroup_is_unit(const char *name);
bool slice_is_ours(const char *name);
/* The name with ".service" after it, unless it ends in another type. NULL if it is no name. */
char *unit_full_name(const char *name, struct error *error);

/* Where the processes of each service and scope are, in the hierarchy that systemd keeps. */
void running_unit_cgroups(struct notes *cgroups);
/* The same for one. NULL if it has no process. */
char *unit_cgroup(const char *unit);
/* Appends the threads in and below such a cgroup. */
void unit_threads(const char *cgroup, struct pids *tids);
/* The file that lists its threads, and a link that changes with each start of a unit. */
char *unit_threads_path(const char *cgroup);
char *unit_invocation_path(const char *unit);
