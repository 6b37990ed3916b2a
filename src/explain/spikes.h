/* Spikes: the slow moments that a program lists in a file, and what took the time in each. */
#pragma once

#include "explain/diagnosis.h"
#include "explain/session.h"

struct spike {
	struct span span;	  /* on CLOCK_MONOTONIC */
	int64_t written_start_ns; /* as the program gave it */
	pid_t tid;		  /* or 0 */
	/* What spike_explain finds. */
	const struct thread *thread; /* or NULL */
	bool is_guess;		     /* the thread was chosen among several */
	bool is_adrift;		     /* the thread was not running when the spike ended */
	struct diagnosis diagnosis;
};

struct spikes {
	struct spike *items;
	size_t count;
};

#define MOST_SPIKES 5000

/* Before the session. The file need not exist yet. */
int spike_file_check(const char *path, struct error *error);
/* Gives the longest of those that fall into the session, in order of time. */
int spike_file_read(const char *path, const struct explain_session *session, struct spikes *spikes,
		    struct strings *notes, struct error *error);

/* Call it once functions are named. */
void spike_explain(struct spike *spike, const struct thread_table *threads,
		   const struct samples *samples);
/* Says where there is reason to doubt what spike_explain found. */
void spikes_note_doubts(const struct spikes *spikes, int64_t steal_ns, struct strings *notes);
