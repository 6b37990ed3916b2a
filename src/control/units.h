/* A spec's systemd units: what they are, and which must restart to get in or out of a slice. */
#pragma once

#include "cpuset/journal/state.h"
#include "cpuset/teardown.h"
#include "spec/place.h"

/*
 * Before placing: checks that the machine can have the spec's units, resolves their aliases, and
 * follows a wrapper to the services that it stands for.
 */
int units_resolve(struct spec *spec, const struct state *state, struct error *error);
/* The same for one unit, which is to stand for one program. */
int unit_resolve(char **name, struct error *error);
/* Fills in the pool's units with CPUAffinity=, whether they run or not. */
void units_find_pinned(const struct spec *spec, struct cpu_pool *pool);

/* Those of a partition's units that run outside its slice. */
void services_outside(const struct partition *partition, struct strings *units);
/* The same for all of spec; and the units of before that still run in a slice they have lost. */
void services_misplaced(const struct spec *spec, const struct spec *before, struct strings *units);
/* Moves each to restarted as it tries it, and sees that they stay up. The journal must not be
 * locked meanwhile. */
int services_restart(struct strings *units, struct strings *restarted, struct error *error);
/* As teardown; then it restarts the services that were in the slices, so that those can go. */
int teardown_and_restart(const struct teardown_request *request, struct outcome *outcome,
			 struct strings *remaining, struct error *error);
/* The service that Quadlet has made for a container of that name, or NULL. */
char *quadlet_service(const char *container);
