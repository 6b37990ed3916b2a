/* systemd's units, as their names and cgroups show them. */
#pragma once

#include "base/strings.h"
#include "machine/hierarchy.h"

#define SLICE_PREFIX "quietcore_"
#define RUN_SCOPE_PREFIX "quietcore-run-"
#define ROOT_SLICE "-.slice"

bool unit_is_slice(const char *name);
/* Whether a cgroup's name is that of a unit whose cpuset systemd manages. */
bool cgroup_is_unit(const char *name);
bool slice_is_ours(const char *name);
/* Whether it is a service's or a scope's. A user's own manager has units too, which are not. */
bool cgroup_is_system_unit(const char *cgroup);
/* A template stands for each of its instances, and any other unit for itself. */
bool unit_is_instance_of(const char *name, const char *unit);
/* As in system.slice/system-getty.slice. */
char *slice_cgroup(const char *slice);
char *unit_cgroup_in(const char *slice, const char *unit);
/* The slice right above a unit's cgroup. */
char *slice_of_cgroup(const char *cgroup);
/* The cgroup of the service or scope that a cgroup is, or lies in. NULL if there is none. */
char *system_unit_above(const char *cgroup);
/* The name with ".service" after it, unless it ends in another type. NULL if it is no name. */
char *unit_full_name(const char *name, struct error *error);

/* The wanted cgroups that have a process, parents first, in the hierarchy that systemd keeps. */
void running_cgroups(bool (*is_wanted)(const char *cgroup), struct strings *cgroups);
/* Where the processes of each service and scope are. */
void running_unit_cgroups(struct strings *cgroups);
/* The same for some units. A template stands for each of its instances. */
void unit_instance_cgroups(const struct strings *units, struct strings *cgroups);
/* The same for one. NULL if it has no process. */
char *unit_cgroup(const char *unit);
/* Appends the threads in and below such a cgroup. */
void unit_threads(const char *cgroup, struct pids *tids);
/* The file that lists its threads, and a link that changes with each start of a unit. */
char *unit_threads_path(const char *cgroup);
char *unit_invocation_path(const char *unit);
