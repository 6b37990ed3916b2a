/* Decides which cgroup each partition lives in, on this machine and at this moment. */
#pragma once

#include "cpuset/state.h"

/* Before placing: checks that the machine can have the spec's units, and resolves their aliases. */
int resolve_units(struct spec *spec, const struct state *state, struct error *error);
/* Gives a cgroup to each partition that has none. in_force may be NULL. */
int assign_cgroups(struct spec *spec, const struct state *state, const struct spec *in_force,
		   struct error *error);
/* An adopted partition is dormant unless its program runs, and lives where the program does. */
int follow_adopted_programs(struct spec *spec, const struct state *state, struct error *error);
/* Drops the partitions of adopted processes that have ended, as those cannot come back. */
void drop_ended_adoptions(struct spec *spec);
