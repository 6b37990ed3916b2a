/*
 * The process that turns the filter's samples into named stacks. It alone sees the program's
 * memory and reads its files, so whatever those do to it costs no more than their names.
 */
#pragma once

#include "base/process.h"
#include "trace/stacks/unwind.h"

struct unwinder {
	struct helper helper; /* its pid is 0 once it has been given up */
	int ring;
	bool is_unhurried; /* while it finds no sample, it seldom looks for one */
	struct unwinder_state {
		struct suspect reading;
		_Atomic int64_t caught_up_ns; /* it has sent every sample from before this */
	} * shared;			      /* with the process */
	struct suspects shunned;
	int deaths;
	struct strings notes;
};

/* Takes the descriptor of the ring, which must stay open. A failure becomes a note. */
void unwinder_start(struct unwinder *unwinder, int ring, bool is_unhurried);
/* Starts a fresh process, which lets go of the files that the last one has read. */
void unwinder_renew(struct unwinder *unwinder);
/* Adds the samples that are ready, and gives a moment before which no more will come. Never waits.
 */
int64_t unwinder_collect(struct unwinder *unwinder, struct samples *samples);
/* Asks for the stack of a thread that is asleep. It will stand for that span. */
void unwinder_ask(const struct unwinder *unwinder, struct thread_span request);
/* Has it look for samples now. */
void unwinder_hurry(const struct unwinder *unwinder);
/* Waits a limited time for the rest, and ends the process. */
void unwinder_finish(struct unwinder *unwinder, struct samples *samples);
void unwinder_free(struct unwinder *unwinder);
