/* The scheduler's counts for one thread. */
#pragma once

#include "base/json.h"

/* Each is UNAVAILABLE where the kernel does not say. */
struct sched_counts {
	int64_t migrations, voluntary, involuntary;
};

#define SCHED_COUNTS_UNAVAILABLE ((struct sched_counts){UNAVAILABLE, UNAVAILABLE, UNAVAILABLE})

bool sched_parse(const char *text, struct sched_counts *counts);
/* From the thread's sched file; without one, switches come from its status file. */
struct sched_counts sched_read(pid_t tid);
struct sched_counts sched_since(struct sched_counts now, struct sched_counts before);
struct sched_counts sched_sum(struct sched_counts left, struct sched_counts right);
/* The file that counts came from, or NULL if there was none. */
const char *sched_source(const struct sched_counts *counts);
void sched_put_json(json_t *object, const struct sched_counts *counts);
