/* Gives each partition of a spec its CPUs and memory nodes. Pure: it changes nothing else. */
#pragma once

#include "spec/spec.h"

/* What there is to place partitions on. */
struct ground {
	const struct topology *topology;
	cpus_t *usable;
	cpus_t *claimed;	     /* by other cgroups, and so better left */
	const struct spec *in_force; /* whose partitions keep their CPUs; may be NULL */
};

static inline void ground_free(struct ground *ground)
{
	hwloc_bitmap_free(ground->usable);
	hwloc_bitmap_free(ground->claimed);
}
#define auto_ground CLEANUP(ground_free)

/* A partition that has CPUs already keeps them. What the user may not want goes to warnings. */
int spec_place(struct spec *spec, const struct ground *ground, struct notes *warnings,
	       struct error *error);
