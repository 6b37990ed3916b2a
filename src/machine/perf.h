/* perf_event_open, for which the C library has no wrapper. */
#pragma once

#include "base/common.h"

#include <linux/perf_event.h>

/* Gives the descriptor, or -1 and errno. */
int perf_open(struct perf_event_attr *attributes, pid_t pid, int cpu);
/* Events are opened for each CPU, so a large machine needs more descriptors than is usual. */
void perf_raise_descriptor_limit(void);
