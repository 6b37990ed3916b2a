#include "trace/timeline/blame.h"

#define MOST_HOLDERS 16

void blame_timeline(const struct thread_timeline *timeline, struct span span,
		    struct charges *charges)
{
	charges_clear(charges);
	for_each_interval(interval, timeline, span) {
		int64_t overlap_ns = interval_overlap(interval, span);
		double share = (double)overlap_ns / (double)interval_length(interval);
		int64_t slivers_ns = (int64_t)(share * (double)interval->slivers_ns);

		/* The slivers of a burst are mostly the way into each fault and out again. */
		if (slivers_ns > overlap_ns * 3 / 4) {
			charges_add(charges, CULPRIT_OWN_CODE, slivers_ns);
			overlap_ns -= slivers_ns;
		}
		charges_add(charges, interval->culprit, overlap_ns);
	}
}

static struct holder main_holder(const struct thread_timeline *timeline, struct span span)
{
	struct {
		struct holder holder;
		int64_t ns;
	} totals[MOST_HOLDERS] = {0};
	size_t most = 0;

	for_each_interval(interval, timeline, span) {
		size_t place = 0;

		while (place < MOST_HOLDERS && totals[place].ns &&
		       totals[place].holder.tid != interval->holder.tid)
			place++;
		if (!interval->holder.tid || place == MOST_HOLDERS)
			continue;
		totals[place].holder = interval->holder;
		totals[place].ns += interval_overlap(interval, span);
		if (totals[place].ns > totals[most].ns)
			most = place;
	}
	return totals[most].holder;
}

void blame_span(const struct thread_timeline *timeline, struct span span, struct blame *blame)
{
	*blame = (struct blame){.holder = main_holder(timeline, span)};
	blame_timeline(timeline, span, &blame->charges);
	if (blame->charges.total_ns < span_length(span))
		charges_add(&blame->charges, CULPRIT_FORGOTTEN,
			    span_length(span) - blame->charges.total_ns);
	for_each_interval(interval, timeline, span) {
		if (!blame->holder.tid || interval->holder.tid != blame->holder.tid)
			continue;
		if (!blame->held.end_ns)
			blame->held.start_ns = MAX(interval->start_ns, span.start_ns);
		blame->held.end_ns = MIN(interval->end_ns, span.end_ns);
	}
}

void blame_mark(const struct blame *blame, struct culprits *culprits)
{
	charges_mark(&blame->charges, culprits);
	charges_mark(&blame->upstream, culprits);
	culprits_mark(culprits, blame->holder.culprit);
}

void blame_upstream(const struct thread_timeline *waiter, const struct thread_timeline *holder,
		    struct blame *blame)
{
	for_each_interval(wait, waiter, blame->held) {
		struct span part = {MAX(wait->start_ns, blame->held.start_ns),
				    MIN(wait->end_ns, blame->held.end_ns)};

		if (wait->holder.tid != blame->holder.tid)
			continue;
		for_each_interval(interval, holder, part)
			if (state_is_stall(interval->state))
				charges_add(&blame->upstream, interval->culprit,
					    interval_overlap(interval, part));
			else if (interval->state == STATE_SLEEPING)
				blame->holder_slept_ns += interval_overlap(interval, part);
	}
}
