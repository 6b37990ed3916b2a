/* Gives each partition of a spec its CPUs and memory nodes. Pure: it changes nothing else. */
#pragma once

#include "spec/spec.h"

/* What there is to place partitions on. */
struct cpu_pool {
	const struct topology *topology;
	cpus_t *usable;
	cpus_t *claimed;	     /* by other cgroups, and so better left */
	const struct spec *in_force; /* whose partitions keep their CPUs; may be NULL */
};

static inline void cpu_pool_free(struct cpu_pool *pool)
{
	hwloc_bitmap_free(pool->usable);
	hwloc_bitmap_free(pool->claimed);
}
#define auto_cpu_pool CLEANUP(cpu_pool_free)

/* A partition that has CPUs already keeps them. What the user may not want goes to warnings. */
int spec_place(struct spec *spec, const struct cpu_pool *pool, struct notes *warnings,
	       struct error *error);
