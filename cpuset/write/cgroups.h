/* Makes, sets, fills and removes cgroups. Our own go through libcgroup. */
#pragma once

#include "machine/hierarchy.h"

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

/*
 * The file through which tasks join a group, held open from the first one on. Opening it for each
 * of the machine's threads, as libcgroup does, is a third of a whole setup's time on v1.
 */
struct entrance {
	char *path;
	int fd;
};

struct entrance group_entrance(const struct hierarchy *hierarchy, const char *group);
/* It moves what group_return() does. */
int entrance_admit(struct entrance *entrance, pid_t tid, struct error *error);
void entrance_close(struct entrance *entrance);
#define auto_entrance CLEANUP(entrance_close)
