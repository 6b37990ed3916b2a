/* The three sets of CPUs that a measurement uses: the worker's, the load's and housekeeping's. */
#pragma once

#include "spec/spec.h"

struct layout {
	cpus_t *worker;
	cpus_t *load; /* housekeeping's, where there is no partition for a load */
	cpus_t *housekeeping;
};

/* load may be NULL. */
void layout_of(const struct spec *spec, const struct partition *worker,
	       const struct partition *load, struct layout *layout);
void layout_free(struct layout *layout);
#define auto_layout CLEANUP(layout_free)
