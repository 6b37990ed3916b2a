/* What a freeze or a spike went to, by the timeline and the samples together. */
#pragma once

#include "trace/stacks/samples.h"
#include "trace/timeline/thread_table.h"

struct diagnosis {
	struct thread_span moment;
	struct blame blame; /* with its running time told apart, and a holder only for a wait */
	culprit_id culprit;
	const struct thread *holder; /* if that is one of the program's */
};

/* The stacks of one, which take longer to find. Each may be NULL. */
struct stacks {
	const struct sample *own;
	const char *function; /* a frame: the one that its own code spent the time in */
	struct holder_stack {
		const struct sample *sample;
		const char *function;
		bool slept; /* with no function, the sample is of where it let go */
	} holder;
};

/* Call these once functions and samples are named. */
void diagnose(struct diagnosis *diagnosis, const struct blame *blame, struct thread_span moment,
	      const struct thread_table *threads, const struct samples *samples);
struct stacks diagnosis_stacks(const struct diagnosis *diagnosis, const struct samples *samples);
/* The stack of a thread in a stall. NULL if there is none. */
const struct sample *stall_sample(struct thread_span stall, const struct samples *samples);

/* Adds the culprit, "parts", "waker_parts" and "holder". */
void diagnosis_put(struct diagnosis *diagnosis, const struct culprits *culprits, json_t *object);
/* Call it after that. */
void stacks_put(const struct stacks *stacks, json_t *object);
/* It counts for its main cause, but its time is shared out among all of them. */
void diagnosis_tally(const struct diagnosis *diagnosis, struct culprits *culprits,
		     struct tallies *tallies);
