#include "explain/windows.h"

#include "base/alloc.h"
#include "result/result.h"

#include <math.h>

#define MOST_SPIKE_WINDOWS 3
#define MOST_TIMELINES 8
#define MOST_INTERVALS_IN_A_TIMELINE 120
/* A thread that is awake for less than this part of a picture would only fill a lane. */
#define PICTURE_PER_AWAKE 50

static json_t *lane_of(const struct thread *thread)
{
	json_t *lane = json_object();

	json_put(lane, "name", json_text(thread->name));
	json_put(lane, "tid", json_count(thread->tid));
	json_put(lane, "pid", json_count(thread->process));
	return lane;
}

/* The intervals that lie within the span, cut to it. */
static void cut_out(const struct thread_timeline *timeline, struct span span,
		    struct thread_timeline *part)
{
	for_each_interval(whole, timeline, span) {
		struct state_interval interval = *whole;

		interval.start_ns = MAX(interval.start_ns, span.start_ns);
		interval.end_ns = MIN(interval.end_ns, span.end_ns);
		thread_timeline_add(part, &interval);
	}
}

static json_t *thread_timeline_json(const struct thread_table *threads, const struct thread *thread,
				    struct span span)
{
	CLEANUP(thread_timeline_free) struct thread_timeline part = {0};
	json_t *entry = lane_of(thread);
	json_t *intervals = json_array();

	cut_out(&thread->account.timeline, span, &part);
	if (part.count > MOST_INTERVALS_IN_A_TIMELINE)
		thread_timeline_thin(&part, MOST_INTERVALS_IN_A_TIMELINE / 3, 0, NULL, 0);
	for_each_item(interval, &part) {
		json_t *item = json_object();

		json_put(item, "at_ns",
			 json_count(interval->start_ns - threads->accounting.began_ns));
		json_put(item, "length_ns", json_count(interval_length(interval)));
		json_put(item, "state", json_string(thread_state_name(interval->state)));
		json_put(item, "cpu", json_count(interval->cpu));
		if (interval->state != STATE_RUNNING)
			culprits_put_briefly(&threads->accounting.culprits, interval->culprit,
					     item);
		json_push(intervals, item);
	}
	json_put(entry, "pieces", intervals);
	return entry;
}

struct ranking {
	struct ranked {
		struct thread *thread;
		double weight;
	} * items;
	size_t count;
};

static int heaviest_first(const void *left, const void *right)
{
	return COMPARE(((const struct ranked *)right)->weight,
		       ((const struct ranked *)left)->weight);
}

static pid_t tid_in(const json_t *object)
{
	return (pid_t)json_integer_value(json_object_get(object, "tid"));
}

static struct ranking bystanders_of(const struct thread_table *threads, const struct thread *held,
				    pid_t holder, struct span span)
{
	struct ranking bystanders = {0};

	for_each_item(thread, threads) {
		int64_t awake_ns = 0;

		for_each_interval(interval, &(*thread)->account.timeline, span) {
			if ((*thread)->tid == holder)
				awake_ns = span_length(span) + 1;
			else if (interval->state != STATE_SLEEPING)
				awake_ns += interval_overlap(interval, span);
		}
		if (*thread != held && awake_ns > span_length(span) / PICTURE_PER_AWAKE)
			*LIST_ADD(&bystanders) = (struct ranked){*thread, (double)awake_ns};
	}
	LIST_SORT(&bystanders, heaviest_first);
	return bystanders;
}

static struct span span_of(const struct thread_table *threads, const json_t *moment)
{
	int64_t start_ns = threads->accounting.began_ns + (int64_t)json_get_number(moment, "at_ns");

	return (struct span){start_ns, start_ns + (int64_t)json_get_number(moment, "length_ns")};
}

json_t *window_around(const struct thread_table *threads, json_t *moment, pid_t tid,
		      const char *around)
{
	struct span span = window_span(threads, span_of(threads, moment));
	const struct thread *thread =
		thread_table_find_during(threads, tid, span_of(threads, moment));

	if (!thread)
		return NULL;
	struct ranking bystanders =
		bystanders_of(threads, thread, tid_in(json_object_get(moment, "holder")), span);
	json_t *entry = must(json_copy(moment));
	json_t *lanes = json_array();

	json_push(lanes, thread_timeline_json(threads, thread, span));
	for (size_t i = 0; i < MIN(bystanders.count, MOST_TIMELINES - 1); i++)
		json_push(lanes, thread_timeline_json(threads, bystanders.items[i].thread, span));
	json_put(entry, "around", json_string(around));
	json_put(entry, "from_ns", json_count(span.start_ns - threads->accounting.began_ns));
	json_put(entry, "until_ns", json_count(span.end_ns - threads->accounting.began_ns));
	json_put(entry, "threads_left_out",
		 json_count((int64_t)(bystanders.count + 1 - json_array_size(lanes))));
	json_put(entry, "lanes", lanes);
	free(bystanders.items);
	return entry;
}

static void add_spike_windows(json_t *windows, const struct thread_table *threads, json_t *spikes,
			      const struct worst *worst)
{
	for (int i = 0; i < worst->count && json_array_size(windows) < MOST_SPIKE_WINDOWS; i++) {
		json_t *spike = json_array_get(spikes, (size_t)worst->items[i].position);

		json_push(windows, window_around(threads, spike, tid_in(spike), "spike"));
	}
}

static bool is_in_a_pictured_freeze(json_t *windows, const struct thread_table *threads,
				    const struct window *stall)
{
	for_each_member(window, windows)
		if (same_text(json_get_text(window, "around"), "freeze") &&
		    tid_in(window) == stall->thread->tid &&
		    span_overlap(span_of(threads, window), stall->span) > 0)
			return true;
	return false;
}

void result_add_windows(json_t *result, const struct thread_table *threads,
			const struct worst *worst_spikes)
{
	struct window stalls[MOST_WINDOWS];
	size_t count = thread_table_windows(threads, stalls, MOST_WINDOWS);
	json_t *windows = json_array();

	add_spike_windows(windows, threads, json_object_get(result, "spikes"), worst_spikes);
	for_each_member(freeze, json_object_get(result, "freezes"))
		if (freeze_index < MOST_WINDOWS)
			json_push(windows,
				  window_around(threads, freeze, tid_in(freeze), "freeze"));
	for (const struct window *stall = stalls; stall < stalls + count; stall++) {
		if (is_in_a_pictured_freeze(windows, threads, stall))
			continue;
		for_each_member(series, result_series(result))
			for_each_member(entry, json_object_get(series, "stalls"))
				if (tid_in(series) == stall->thread->tid &&
				    span_of(threads, entry).start_ns == stall->span.start_ns)
					json_push(windows, window_around(threads, entry,
									 tid_in(series), "stall"));
	}
	json_put(result, "windows", windows);
}

static json_t *percentages(const float *slots, size_t count, int64_t slot_ns)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_push(list, json_integer(lround(100.0 * slots[i] / (double)slot_ns)));
	return list;
}

/* Frozen threads come first, then those that froze them, and then the busiest. */
static double weight_in_overview(json_t *freezes, const struct thread *thread, double duration_ns)
{
	const int64_t *time_ns = thread->account.time_ns;
	double weight = (double)(time_ns[STATE_RUNNING] + thread->account.lost_ns) / duration_ns;

	for_each_member(freeze, freezes) {
		double rank = (double)(json_array_size(freezes) - freeze_index);

		if (tid_in(freeze) == thread->tid)
			weight = fmax(weight, 2 + rank);
		if (tid_in(json_object_get(freeze, "holder")) == thread->tid)
			weight = fmax(weight, 2);
	}
	return weight;
}

void result_add_overview(json_t *result, struct thread_table *threads)
{
	double duration_ns = json_get_number(result, "duration_ns");
	json_t *freezes = json_object_get(result, "freezes");
	struct ranking ranking = {0};
	struct strip scale = {0};
	json_t *overview = json_object();
	json_t *lanes = json_array();

	for_each_item(thread, threads)
		if ((*thread)->is_wanted)
			*LIST_ADD(&ranking) = (struct ranked){
				*thread, weight_in_overview(freezes, *thread, duration_ns)};
	LIST_SORT(&ranking, heaviest_first);
	strip_widen(&scale, (int64_t)duration_ns);
	size_t slots = (size_t)ceil(duration_ns / (double)scale.slot_ns);

	for (size_t i = 0; i < MIN(ranking.count, MOST_TIMELINES); i++) {
		struct strip *strip = &ranking.items[i].thread->account.strip;

		if (i && ranking.items[i].weight < 1.0 / PICTURE_PER_AWAKE)
			break;
		json_t *lane = lane_of(ranking.items[i].thread);

		strip_widen(strip, (int64_t)duration_ns);
		json_put(lane, "running", percentages(strip->running, slots, strip->slot_ns));
		json_put(lane, "stalled", percentages(strip->stalled, slots, strip->slot_ns));
		json_push(lanes, lane);
	}
	json_put(overview, "slot_ns", json_count(scale.slot_ns));
	json_put(overview, "lanes", lanes);
	json_put(result, "overview", overview);
	free(ranking.items);
}
