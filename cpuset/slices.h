/* Partitions that are systemd slices, and the cpusets of other units. */
#pragma once

#include "cpuset/change.h"

#define RUN_SCOPE_PREFIX "quietcore-run-"

/* Whether systemd would rewrite this cpuset file, so that a change must go through it. */
bool is_unit_cpuset(const struct hierarchy *hierarchy, const char *path);
int unit_cpuset_change(const struct change *change, const char *path, const char *value,
		       struct error *error);

/* Ends the partition, and lets out what `run` put there. Units and containers stay. */
int slice_release(const struct change *change, const char *slice, struct error *error);
/* Stops a slice of ours if nothing is left in it. 1 if it is gone, 0 if it is in use. */
int slice_retire(const struct hierarchy *hierarchy, const char *slice, struct error *error);
