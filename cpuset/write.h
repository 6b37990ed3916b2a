/* Every write to /proc, /sys and the cgroup hierarchy. Our own groups go through libcgroup. */
#pragma once

#include "machine/hierarchy.h"
#include "machine/value.h"

int value_write(const char *path, const char *value, struct error *error);
/* Writes and reads back: the kernel accepts some writes and then ignores them. */
int value_change(const char *path, enum value_type type, const char *value, struct error *error);

/* Makes or overwrites a file that anyone may read, whatever the umask. Sets errno. */
int public_file_write(const char *path, const char *text);

int group_create(const struct hierarchy *hierarchy, const char *group, struct error *error);
int group_set(const struct hierarchy *hierarchy, const char *group, const char *file,
	      const char *value, struct error *error);
/* Enables or disables cpuset for the group's children. */
int group_delegate(const struct hierarchy *hierarchy, const char *group, bool enable,
		   struct error *error);
int group_delete(const struct hierarchy *hierarchy, const char *group, struct error *error);
/* Makes a child that can take single threads of the processes in its parent, on v2. */
int group_create_threaded(const struct hierarchy *hierarchy, const char *group,
			  struct error *error);
/* Moves that one thread, into any group. */
int group_move_thread(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		      struct error *error);
/* Into one of our groups. It moves one thread on v1, and its whole process on v2. */
int group_attach(const char *group, pid_t tid, struct error *error);
/* The same into any group: on v2, libcgroup refuses those that lack the controller. */
int group_return(const struct hierarchy *hierarchy, const char *group, pid_t tid,
		 struct error *error);
