#include "result/series.h"

#include <math.h>

struct slot_figures slot_figures(const struct slot *slot)
{
	if (!slot->count)
		return (struct slot_figures){NAN, NAN, NAN};
	return (struct slot_figures){
		.min = (double)slot->min,
		.mean = (double)slot->sum / (double)slot->count,
		.max = (double)slot->max,
	};
}

void slot_merge(struct slot *into, const struct slot *from)
{
	if (!from->count)
		return;
	into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->sum += from->sum;
}

void slot_add(struct slot *slot, int64_t value_ns)
{
	slot_merge(slot, &(struct slot){value_ns, value_ns, 1, (uint64_t)value_ns});
}

void timeline_widen(struct timeline *timeline, int64_t position)
{
	for (; position >> timeline->shift >= TIMELINE_SLOTS; timeline->shift++) {
		for (size_t i = 1; i < TIMELINE_SLOTS; i++) {
			slot_merge(&timeline->slots[i / 2], &timeline->slots[i]);
			timeline->slots[i] = (struct slot){0};
		}
	}
}

void timeline_record(struct timeline *timeline, int64_t position, int64_t value_ns)
{
	timeline_widen(timeline, position);
	slot_add(&timeline->slots[position >> timeline->shift], value_ns);
}

void worst_insert(struct worst *worst, struct stall stall)
{
	if (stall.length_ns <= worst->floor_ns)
		return;
	if (worst->count < WORST_STALLS)
		worst->count++;
	int place = worst->count - 1;

	for (; place > 0 && worst->items[place - 1].length_ns < stall.length_ns; place--)
		worst->items[place] = worst->items[place - 1];
	worst->items[place] = stall;
	worst->floor_ns = worst->items[WORST_STALLS - 1].length_ns;
}

bool series_record_notable(struct series *series, int64_t position, int64_t value_ns)
{
	bool among_worst = value_ns > series->worst.floor_ns;

	timeline_widen(&series->timeline, position);
	struct slot *slot = &series->timeline.slots[position >> series->timeline.shift];

	slot->min = slot->count ? MIN(slot->min, value_ns) : value_ns;
	slot->max = MAX(slot->max, value_ns);
	series_count(series, slot, value_ns);
	worst_insert(&series->worst, (struct stall){position, value_ns, 0});
	return among_worst;
}

struct slot series_totals(const struct series *series)
{
	struct slot totals = {0};

	for (size_t i = 0; i < TIMELINE_SLOTS; i++)
		slot_merge(&totals, &series->timeline.slots[i]);
	return totals;
}

void series_append(struct series *series, const struct series *more)
{
	int64_t offset = more->timed ? series->duration_ns : series_totals(series).count;
	struct timeline *timeline = &series->timeline;

	for (int64_t i = 0; i < TIMELINE_SLOTS; i++) {
		int64_t position = offset + (i << more->timeline.shift);

		if (!more->timeline.slots[i].count)
			continue;
		timeline_widen(timeline, position);
		slot_merge(&timeline->slots[position >> timeline->shift], &more->timeline.slots[i]);
	}
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		series->histogram.counts[i] += more->histogram.counts[i];
	for (int i = 0; i < more->worst.count; i++) {
		struct stall stall = more->worst.items[i];

		stall.position += offset;
		worst_insert(&series->worst, stall);
	}
	series->timed = more->timed;
	series->duration_ns += more->duration_ns;
}
