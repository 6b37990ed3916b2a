/* Where a process runs. Entering a binding changes the calling process only. */
#pragma once

#include "base/cpus.h"

struct binding {
	const char *group; /* a cpuset to join first, or NULL */
	int (*attach)(const struct binding *binding, struct error *error);
	void (*choose_cpu)(const struct binding *binding); /* to start on; may be NULL */
	const void *partition;				   /* for those two */
	const cpus_t *cpus;				   /* NULL for all of the cpuset's */
	const cpus_t *mems; /* NULL to leave the memory policy alone */
	bool binds_memory;  /* to those; otherwise the nearest node comes first */
};

/* For a process with one thread. Memory is left to the caller, as its failure is no error. */
int binding_enter(const struct binding *binding, struct error *error);

/* These change the calling thread. A pin is read back. */
int thread_pin(int cpu, struct error *error);
int thread_set_fifo(int priority, struct error *error);
