/* The threads that rules concern: what each has, what it is to have, and the changes between. */
#pragma once

#include "cpuset/journal/journal_state.h"
#include "cpuset/journal/rulings.h"
#include "spec/rules.h"

struct thread_change {
	struct task task;
	bool frees; /* no rule concerns it any more */
	struct ruling ruling;
	cpus_t *seen;	  /* its affinity when this was decided */
	char *cgroup;	  /* that a kernel thread must go to first, or NULL */
	bool sets_cpus;	  /* to the ruling's, or else to its own */
	bool sets_policy; /* likewise */
	bool is_drift;	  /* and no mere matter for the journal */
};

struct thread_placement {
	const struct partition *partition;
	bool is_carved; /* otherwise it has no threads here, and they stay as they are */
	struct ruled_threads threads;
};

struct thread_survey {
	struct spec spec; /* a copy, for the rest to point into */
	struct cpu_ranks ranks;
	bool knows_pins; /* whether a thread has its CPUs from us, which takes the journal */
	struct {
		struct thread_placement
			*items; /* one for each partition in effect that has rules */
		size_t count;
	} placements;
	struct {
		struct thread_change *items;
		size_t count;
	} changes;
	struct id_set lagging_irqs; /* whose threads the kernel has taken off the partition */
};

/* records is NULL where the journal cannot be read. */
void thread_survey_take(const struct hierarchy *hierarchy, const struct records *records,
			const struct journal_state *recorded, const struct spec *spec,
			struct thread_survey *survey);
/* NULL if there is none. */
const struct thread_placement *thread_survey_find(const struct thread_survey *survey,
						  const char *name);
void thread_survey_free(struct thread_survey *survey);
#define auto_thread_survey CLEANUP(thread_survey_free)

/* False if the thread is gone. */
bool policy_read(pid_t tid, struct policy *policy);
