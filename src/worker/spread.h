/* The worker's CPUs are not load-balanced, so a command's threads stay where they were born. */
#pragma once

#include "machine/observer.h"

struct spreader {
	const cpus_t *cpus;
	bool pin;	   /* or only notice */
	cpus_t *placed;	   /* tids that have been given a CPU */
	int last_cpu;	   /* of the round robin; -1 at first */
	int crowded_polls; /* in a row */
	bool crowded;	   /* busy threads shared a CPU while another was idle */
};

/* Call after each poll of the observer. */
void spreader_update(struct spreader *spreader, const struct observer *observer);
