/* Picks the CPUs that an experiment runs on. */
#pragma once

#include "machine/topology.h"

/* Two of cpus with this kinship, from the highest number down. False if there are none. */
bool pair_of_kinship(const struct topology *topology, const cpus_t *cpus, enum kinship kinship,
		     int pair[2]);
/* Two different physical cores, with caches of their own and on one node if possible. */
bool pair_of_cores(const struct topology *topology, const cpus_t *cpus, int pair[2]);
/* Up to count of cpus, on different cores where possible, and near the highest. */
cpus_t *placement_choose_cpus(const struct topology *topology, const cpus_t *cpus, int count);
