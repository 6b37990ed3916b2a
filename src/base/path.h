/* Follows a path one name at a time, so that we choose which links to follow, and to where. */
#pragma once

#include "base/common.h"

#include <limits.h>

/* Where a path ends: a name, which is no link and need not exist, in an open folder. */
struct path_end {
	int folder; /* -1 until a path has been followed */
	char name[NAME_MAX + 1];
	bool planted;	   /* it failed at another user's link, which name holds */
	bool is_proc_link; /* name is a link such as /proc/self/fd/0, for the kernel to follow */
};

/* As the kernel would, except that root follows only root's links. -1 and errno on failure. */
int path_follow_trusted(const char *path, struct path_end *end);
/* The same, but it stops at a last link in /proc, which may lead to a pipe that has no name. */
int path_follow_to_read(const char *path, struct path_end *end);
/* As if root were "/": neither a link nor ".." leads out of it. -1 and errno on failure. */
int path_follow_within(const char *root, const char *path, struct path_end *end);
/* By their text alone: whether path is folder itself, or lies below it. */
bool path_is_within(const char *path, const char *folder);
void path_end_close(struct path_end *end);
#define auto_path_end CLEANUP(path_end_close)
