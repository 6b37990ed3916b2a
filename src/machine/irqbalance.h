#pragma once

#include "base/cpus.h"

#define IRQBALANCE_FIX                                                                             \
	"Set IRQBALANCE_BANNED_CPULIST=%s in /etc/default/irqbalance, then: systemctl restart "    \
	"irqbalance"

/*
 * Whether irqbalance runs without having been told to leave cpus alone. Unless thorough, it is
 * sought only by its socket and among the oldest processes: reading every name would double the
 * time of a setup on a busy machine.
 */
bool irqbalance_threatens(const cpus_t *cpus, bool thorough);
