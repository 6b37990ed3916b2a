/* Where a process runs. Entering a binding changes the calling process only. */
#pragma once

#include "base/cpus.h"

struct binding {
	const char *group; /* a cpuset to join first, or NULL */
	int (*attach)(const struct binding *binding, struct error *error);
	const cpus_t *cpus; /* NULL for all of the cpuset's */
	const cpus_t *mems; /* NULL to leave the memory policy alone */
};

/* For a process with one thread. Memory is left to memory_bind, whose failure is no error. */
int binding_enter(const struct binding *binding, struct error *error);

/* These change the calling thread. A pin is read back. */
int thread_pin(int cpu, struct error *error);
int thread_set_fifo(int priority, struct error *error);
