/* What the kernel has counted for one thread, as anyone may read it in /proc. */
#pragma once

#include "machine/sched.h"
#include "machine/tasks.h"

/* Each is UNAVAILABLE where the kernel does not say. */
struct usage {
	struct sched_counts counts;
	int64_t running_ns, run_delay_ns;
	int64_t minor_faults, major_faults;
};

#define USAGE_UNAVAILABLE                                                                          \
	((struct usage){SCHED_COUNTS_UNAVAILABLE, UNAVAILABLE, UNAVAILABLE, UNAVAILABLE,           \
			UNAVAILABLE})

/* False if the thread is gone, and then usage stays as it was. */
bool usage_read(pid_t tid, struct usage *usage, struct task *task);
/* How long it has waited for a CPU; or UNAVAILABLE. */
int64_t usage_run_delay_ns(pid_t tid);
struct usage usage_since(const struct usage *now, const struct usage *before);
struct usage usage_sum(const struct usage *left, const struct usage *right);
