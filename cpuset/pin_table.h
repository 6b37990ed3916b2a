/* The latest record of each thread's affinity, by thread id. */
#pragma once

#include "base/cpus.h"
#include "cpuset/record.h"

/* Most threads are unpinned. They are known by tid alone, which saves reading /proc for each. */
struct pin {
	struct task_id task;
	size_t record; /* its place among the journal's records */
	cpus_t *cpus;  /* NULL: whatever its cgroup allows */
};

struct pin_table {
	struct pin *items; /* by tid, each once */
	size_t count;
};

/* kind is RECORD_PIN, which includes the unpinned, or RECORD_MEMBER. */
void pin_table_load(const struct records *records, enum record_kind kind, struct pin_table *table);
/* NULL too where the number now belongs to another thread. */
const struct pin *pin_table_find(const struct pin_table *table, pid_t tid);
void pin_table_free(struct pin_table *table);
#define auto_pin_table CLEANUP(pin_table_free)

/* Who most likely started a task: its process's first thread, or its parent. */
pid_t creator_of(const struct task *task);
#define MOST_ANCESTORS 64
