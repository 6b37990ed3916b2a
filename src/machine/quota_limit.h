/* The CPU quota that is set for a process, whether or not it has ever been reached. */
#pragma once

#include "base/common.h"

struct quota_limit {
	char *cgroup; /* as in "/system.slice/feed.service"; "" for the top that we see */
	char *path;   /* of the file that sets it */
	char *value;
	const char *unlimited; /* the value that lifts it */
};

/* From the text of a process's cgroup file, which it cuts up. False if there is no quota. */
bool quota_limit_find(const char *root, char *cgroups, struct quota_limit *limit);
void quota_limit_free(struct quota_limit *limit);
#define auto_quota_limit CLEANUP(quota_limit_free)
