/* The cgroups whose CPU quotas bind a thread, on v1 and v2. */
#pragma once

#include "machine/hierarchy.h"

struct quota {
	char *cgroup; /* as in "/system.slice/feed.service" */
	int64_t throttled_periods, throttled_ns;
};

struct quotas {
	struct quota *items;
	size_t count;
};

/* Each cgroup from the thread's own upwards that has ever had a quota enforced. */
void quotas_of_task(pid_t tid, struct quotas *quotas);
/* Turns the counts into those since they were read. */
void quotas_update(struct quotas *quotas);
void quotas_free(struct quotas *quotas);

/* The path of the cgroup that the kernel knows by this id. NULL if we cannot see it. */
char *quota_cgroup_named(uint64_t id);
