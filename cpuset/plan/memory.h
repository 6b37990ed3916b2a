/* What partitions ask of memory: huge pages on their nodes, and no swap for their programs. */
#pragma once

#include "cpuset/journal/state.h"

/* Refuses what this machine cannot give to a spec that is placed. */
int memory_check(const struct spec *spec, const struct state *state, struct error *error);
