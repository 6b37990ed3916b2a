/*
 * With real-time throttling off, a SCHED_FIFO thread that never yields starves the kernel work
 * that every cgroup change waits for. So teardown lowers such threads while it runs.
 */
#pragma once

#include "cpuset/change.h"

/* Only threads in our partitions, and only if throttling is off. */
void realtime_suspend(const struct change *change);
void realtime_resume(const struct change *change);
