/* Where a process runs. Entering a site changes the calling process only. */
#pragma once

#include "base/cpus.h"

struct site {
	const char *group; /* a cpuset to join first, or NULL */
	int (*attach)(const char *group, pid_t pid, struct error *error);
	const cpus_t *cpus; /* NULL for all of the cpuset's */
	const cpus_t *mems; /* NULL to leave the memory policy alone */
};

/* For a process with one thread. Memory is left to memory_bind, whose failure is no error. */
int site_enter(const struct site *site, struct error *error);

/* These change the calling thread, and read the result back. */
int thread_confine(const cpus_t *cpus, struct error *error);
int thread_pin(int cpu, struct error *error);
int thread_set_fifo(int priority, struct error *error);
