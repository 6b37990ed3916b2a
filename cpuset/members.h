/* Moving tasks into our groups, and out again. */
#pragma once

#include "cpuset/change.h"

/* v1: moves the root's movable tasks into group, until a pass finds none. */
int members_sweep(const struct change *change, const char *group, struct error *error);
/* Empties group and removes it. Its tasks go to the cgroup of their nearest ancestor outside. */
int members_disband(const struct change *change, const char *group, struct error *error);
