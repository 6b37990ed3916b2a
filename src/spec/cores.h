/* Picks whole physical cores out of those that are free. */
#pragma once

#include "machine/topology.h"

struct core_choice {
	const struct topology *topology;
	const cpus_t *free;
	int64_t wanted;
	bool for_load;
	int near_node;	       /* for a load: the worker's node; otherwise NO_NODE */
	const cpus_t *shunned; /* for a load: the CPUs on a worker's cache; otherwise NULL */
	/* These decide before any merit of the cores themselves. */
	const cpus_t *required;	      /* by its units' CPUAffinity=; may be NULL */
	const cpus_t *held;	      /* by this partition, before the change */
	const cpus_t *held_by_others; /* by partitions that are still to be placed */
	const cpus_t *claimed;	      /* by other cgroups */
};

/* The best cores of one node, or of only_node unless that is NO_NODE. There may be too few. */
cpus_t *cores_of_one_node(const struct core_choice *choice, int64_t only_node);
/*
 * As few nodes as will do: the best one, or first_node unless that is NO_NODE, and then the nearest
 * to it. There may be too few.
 */
cpus_t *cores_of_few_nodes(const struct core_choice *choice, int64_t first_node);
/* The best cores of any nodes. There may be too few. */
cpus_t *cores_of_any_node(const struct core_choice *choice);

/* How many cores have a CPU in cpus. */
int cores_count(const struct topology *topology, const cpus_t *cpus);
/* set, less every core that has a CPU in removed. */
cpus_t *cores_without(const struct topology *topology, const cpus_t *set, const cpus_t *removed);
cpus_t *cores_nodes(const struct topology *topology, const cpus_t *cpus);
