/* A running irqbalance: whether it may undo our work, and the socket through which it is told. */
#pragma once

#include "base/cpus.h"

#define IRQBALANCE_FIX "Run 'quietcore doctor' for how to ban it from CPUs %s."
#define IRQBALANCE_FOLDER "/run/irqbalance"

/*
 * Whether irqbalance runs without having been told to leave cpus alone. Unless thorough, it is
 * sought only by its socket and among the oldest processes: reading every name would double the
 * time of a setup on a busy machine.
 */
bool irqbalance_threatens(const cpus_t *cpus, bool thorough);

/* What it leaves alone, as "CPUS;IRQS": two lists, such as "4-7;9". */
char *irqbalance_bans(const cpus_t *cpus, const char *irq_list);
cpus_t *bans_cpus(const char *bans);
const char *bans_irq_list(const char *bans);
/* The CPUs that it bans of itself: by its environment, or else isolcpus= and nohz_full=. */
cpus_t *irqbalance_own_cpus(pid_t pid);

bool irqbalance_runs_as(pid_t pid);
/*
 * Gives the pid of one that listens, and the bans that it has apart from ours; 0 if there is none.
 * It answers only root. One that is deaf is not waited for.
 */
pid_t irqbalance_ask(char **bans);
/* Queues one command, which it reads when it next listens. It waits only if the queue is full. */
int irqbalance_tell(pid_t pid, const char *command, struct error *error);
/* Call it before each change of the bans, so that irqbalance_ask can tell ours from its own. */
void irqbalance_remember(pid_t pid, const char *original, const char *told);
