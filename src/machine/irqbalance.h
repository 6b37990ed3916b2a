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
/* Asks a running one, which answers only root. Gives its pid and its bans; 0 if there is none. */
pid_t irqbalance_ask(char **bans);
/* Sends one command to the irqbalance with that pid. The reply may be empty. */
char *irqbalance_request(pid_t pid, const char *command, struct error *error);
