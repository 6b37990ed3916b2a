/* Threads that wait for one CPU while another that they may use is idle. */
#pragma once

#include "machine/tasks.h"

struct pileup {
	struct waiter {
		pid_t tid;
		int cpu;
		int idle_cpu; /* another for each */
	} * items;
	size_t count;
};

/* One look at the threads that have these CPUs to themselves. Each CPU keeps one of its own. */
void pileup_find(const struct pids *tids, const cpus_t *cpus, struct pileup *pileup);
void pileup_free(struct pileup *pileup);
#define auto_pileup CLEANUP(pileup_free)

/* The one of cpus on which a newcomer would disturb those threads least. */
int freest_cpu(const struct pids *tids, const cpus_t *cpus);
