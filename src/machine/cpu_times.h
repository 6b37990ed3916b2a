/* How the CPUs have spent their time since boot, from the text of /proc/stat. */
#pragma once

#include <stdint.h>

/* cpu -1 is all of them together. Each gives UNAVAILABLE if stat is NULL, or does not say. */
int64_t machine_steal_ns(const char *stat, int cpu);
int64_t machine_idle_ns(const char *stat, int cpu);
