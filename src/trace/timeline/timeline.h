/* What one thread did and when. To stay in bounded memory, it can forget its short intervals. */
#pragma once

#include "base/units.h"
#include "trace/culprits.h"
#include "trace/span.h"

/* Running for less than this, between two hindrances, is no progress worth the name. */
#define SLIVER_NS (5 * NS_PER_US)

/* Pictures colour an interval by this, whatever its cause. */
enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_INTERRUPTED,
	STATE_BLOCKED,
	STATE_SLEEPING,
	STATE_UNKNOWN, /* its events were lost */
	STATE_COUNT
};

/* The task that a wait was for. */
struct holder {
	pid_t tid; /* 0 if there is none */
	culprit_id culprit;
};

struct state_interval {
	int64_t start_ns, end_ns;
	int64_t slivers_ns; /* of running, within a burst of one hindrance */
	struct holder holder;
	culprit_id culprit; /* of a sleep: who ended it */
	int16_t cpu;	    /* or -1 */
	uint8_t state;
	bool woken_from_within; /* a sleep that one of the program's own threads ended */
	bool resumes_wait;	/* blocked again within one call, as far as can be told */
};

struct thread_timeline {
	struct state_interval *items; /* in order; forgotten ones leave gaps */
	size_t count, room;
};

/* Intervals compete for memory only with others of their kind. */
enum interval_kind {
	INTERVAL_RUN,
	INTERVAL_HINDRANCE,
	INTERVAL_INTERNAL_WAIT, /* a sleep that one of the program's own threads ended */
	INTERVAL_SLEEP,
	INTERVAL_KINDS
};

const char *thread_state_name(enum thread_state state);
bool state_is_stall(enum thread_state state);

void thread_timeline_add(struct thread_timeline *timeline, const struct state_interval *interval);
/* Puts the interval in the place of all those that it overlaps. */
void thread_timeline_replace(struct thread_timeline *timeline, struct state_interval interval);
/* The first interval that ends after the moment; or the end of the timeline. */
const struct state_interval *thread_timeline_find(const struct thread_timeline *timeline,
						  int64_t moment_ns);
void thread_timeline_count_kinds(const struct thread_timeline *timeline,
				 size_t counts[INTERVAL_KINDS]);
/* Keeps the longest of each kind, the latest, and what would show in a picture of any span. */
void thread_timeline_thin(struct thread_timeline *timeline, size_t most_of_a_kind, size_t latest,
			  const struct span *pictured, size_t count);
/* Drops the intervals that ended before the moment. */
void thread_timeline_forget(struct thread_timeline *timeline, int64_t before_ns);
void thread_timeline_free(struct thread_timeline *timeline);

static inline int64_t interval_length(const struct state_interval *interval)
{
	return interval->end_ns - interval->start_ns;
}

static inline int64_t interval_overlap(const struct state_interval *interval, struct span span)
{
	return span_overlap((struct span){interval->start_ns, interval->end_ns}, span);
}

/* Just past its last interval. */
static inline const struct state_interval *
thread_timeline_end(const struct thread_timeline *timeline)
{
	return timeline->count ? timeline->items + timeline->count : timeline->items;
}

/* Those that overlap the span. */
#define for_each_interval(interval, timeline, span)                                                \
	for (const struct state_interval *(interval) =                                             \
		     thread_timeline_find(timeline, (span).start_ns);                              \
	     (interval) != thread_timeline_end(timeline) && (interval)->start_ns < (span).end_ns;  \
	     (interval)++)
