/* Adds one thread's intervals up: its time in each state, its stalls, and its wake-up latencies. */
#pragma once

#include "result/distribution.h"
#include "trace/culprits.h"
#include "trace/timeline/timeline.h"

#define STRIP_SLOTS 128

struct account;

/* What the accounts of all threads share. */
struct accounting {
	struct culprits culprits;
	int64_t threshold_ns;
	int64_t began_ns;
	size_t intervals; /* in all timelines together */
	size_t latency_timelines;
	int64_t stalls[CAUSE_COUNT], interrupts[CAUSE_COUNT];
	/* If set, it hears of each stall as that is closed. */
	void (*on_stall)(void *context, const struct account *account, struct span span);
	void *context;
};

/* There is one only if it has charges. */
struct open_stall {
	struct span span;
	struct charges charges;
	bool has_waited; /* part of it was spent blocked */
};

/* The whole watch in equal slots, which grow with it. Each has so many nanoseconds of each. */
struct strip {
	int64_t slot_ns;
	float running[STRIP_SLOTS], stalled[STRIP_SLOTS];
};

/* Makes the slots wide enough to reach so far from the beginning. */
void strip_widen(struct strip *strip, int64_t until_ns);

/* All zeros is an empty one. */
struct account {
	int64_t time_ns[STATE_COUNT];
	struct distribution latency;
	struct timeline
		*latency_timeline; /* of latencies; only the first threads to wake get one */
	struct thread_timeline timeline;
	struct strip strip;
	int64_t stall_count, lost_ns;
	struct worst worst; /* positions count from the beginning of the session */
	struct tallies tallies;
	struct open_stall stall;  /* at hand */
	struct open_stall paused; /* the last one with a wait, which may yet be resumed */
};

/* Intervals come in order, each where the last one ended. */
void account_add(struct account *account, struct accounting *accounting,
		 const struct state_interval *interval);
/* The same for time whose cause is hidden by lost events, and which is therefore no stall. */
void account_add_blameless(struct account *account, struct accounting *accounting,
			   const struct state_interval *interval);
/* The sleeps in the span, and what lay between them, were all one wait for that holder. */
void account_join_sleeps(struct account *account, struct accounting *accounting, struct span span,
			 struct holder holder);
void account_add_latency(struct account *account, struct accounting *accounting, struct span wait);
void account_end_stall(struct account *account, struct accounting *accounting);
/* Forgets the intervals before a moment, and all that has been added up by culprit. */
void account_forget(struct account *account, struct accounting *accounting, int64_t before_ns);
/* Everything but the timelines and the strip. */
void account_merge(struct account *into, struct accounting *accounting, const struct account *from);
void account_free(struct account *account, struct accounting *accounting);
