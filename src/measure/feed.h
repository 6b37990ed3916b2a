/*
 * What a loop tells the live view. The loop only writes here, and the controller always reads, so
 * the loop runs the same with or without a terminal, and shares none of its own cache lines.
 */
#pragma once

#include "result/series.h"

#include <stdatomic.h>

#define FEED_LENGTH 1024

struct feed {
	_Alignas(64) _Atomic int64_t count;
	_Atomic int64_t quick_count, quick_min_ns, quick_max_ns;
	_Atomic int64_t values_ns[FEED_LENGTH];
};

static inline void feed_put(_Atomic int64_t *place, int64_t value)
{
	atomic_store_explicit(place, value, memory_order_relaxed);
}

/* number counts the loop's samples from 0. */
static inline void feed_add(struct feed *feed, int64_t number, int64_t value_ns)
{
	feed_put(&feed->values_ns[number % FEED_LENGTH], value_ns);
	atomic_store_explicit(&feed->count, number + 1, memory_order_release);
}

static inline void feed_quick_passes(struct feed *feed, const struct series *series)
{
	feed_put(&feed->quick_count, series->quick_count);
	feed_put(&feed->quick_min_ns, series->quick_min_ns);
	feed_put(&feed->quick_max_ns, series->quick_max_ns);
}

/* Adds what is new since taken. Of a loop that has gone right round, the view misses some. */
static inline void feed_take(const struct feed *feed, int64_t *taken, struct series *shown)
{
	int64_t count = feed->count;

	for (int64_t number = MAX(*taken, count - FEED_LENGTH); number < count; number++)
		series_record(shown, number, feed->values_ns[number % FEED_LENGTH]);
	*taken = count;
	shown->quick_count = feed->quick_count;
	shown->quick_min_ns = feed->quick_min_ns;
	shown->quick_max_ns = feed->quick_max_ns;
}
