/* The Trace Event format, which Perfetto opens: a track for each thread. */
#include "base/alloc.h"
#include "render/formats.h"
#include "result/label.h"

#include <math.h>

struct slices {
	struct slice {
		int64_t process, thread;
		double start_ns, end_ns;
		const json_t *interval;
	} * items;
	size_t count;
};

static json_t *add_event(json_t *events, const char *phase, const char *name, int64_t process,
			 int64_t thread)
{
	json_t *event = json_object();

	json_put(event, "ph", json_string(phase));
	json_put(event, "name", json_text(name));
	json_put(event, "pid", json_integer(process));
	json_put(event, "tid", json_integer(thread));
	json_put(event, "args", json_object());
	json_push(events, event);
	return event;
}

static void name_track(json_t *events, const char *what, const char *name, int64_t process,
		       int64_t thread)
{
	json_t *event = add_event(events, "M", what, process, thread);

	json_put(json_object_get(event, "args"), "name", json_text(name));
}

static void add_slice(json_t *events, const struct slice *slice)
{
	static const char *const details[] = {"state", "cause", "name", "function", "cpu"};
	const char *state = json_get_text(slice->interval, "state");
	bool is_explained = *state || *json_get_text(slice->interval, "cause");
	auto_free char *label = is_explained ? interval_label(slice->interval) : must_copy("stall");
	json_t *event = add_event(events, "X", label, slice->process, slice->thread);

	json_put(event, "cat", json_text(*state ? state : "stall"));
	json_put(event, "ts", json_real(slice->start_ns / 1e3));
	json_put(event, "dur", json_real((slice->end_ns - slice->start_ns) / 1e3));
	for (size_t i = 0; i < COUNT_OF(details); i++)
		json_object_set(json_object_get(event, "args"), details[i],
				json_object_get(slice->interval, details[i]));
}

static void collect(json_t *intervals, int64_t process, int64_t thread, struct slices *slices)
{
	for_each_member(interval, intervals) {
		double start_ns = json_get_number(interval, "at_ns");
		double end_ns = start_ns + json_get_number(interval, "length_ns");

		if (isfinite(end_ns))
			*LIST_ADD(slices) =
				(struct slice){process, thread, start_ns, end_ns, interval};
	}
}

static int by_track_and_time(const void *left_item, const void *right_item)
{
	const struct slice *left = left_item;
	const struct slice *right = right_item;

	if (left->process != right->process)
		return COMPARE(left->process, right->process);
	if (left->thread != right->thread)
		return COMPARE(left->thread, right->thread);
	return COMPARE(left->start_ns, right->start_ns);
}

/* Where windows overlap, one interval comes in several cuts. Slices of a track must not cross. */
static void add_slices(json_t *events, struct slices *slices)
{
	struct slice *open = NULL;

	LIST_SORT(slices, by_track_and_time);
	for_each_item(slice, slices) {
		if (open && open->process == slice->process && open->thread == slice->thread &&
		    slice->start_ns < open->end_ns) {
			open->end_ns = fmax(open->end_ns, slice->end_ns);
			continue;
		}
		if (open)
			add_slice(events, open);
		open = slice;
	}
	if (open)
		add_slice(events, open);
}

/* Several files may hold the same process, so there each file stands for one. */
static int64_t process_of(const json_t *timeline, int64_t file_number)
{
	return file_number ? file_number : json_integer_value(json_object_get(timeline, "pid"));
}

static void put_stacks(json_t *event, const json_t *moment)
{
	static const char *const details[] = {"time",  "cause",	       "name",
					      "stack", "kernel_stack", "holder"};

	for (size_t i = 0; i < COUNT_OF(details); i++)
		if (!json_is_null(json_object_get(moment, details[i])))
			json_object_set(json_object_get(event, "args"), details[i],
					json_object_get(moment, details[i]));
}

/* Each is an async slice, which gets a track of its own, as it would cross the thread's slices. */
static void add_freezes(json_t *events, const json_t *result, int64_t file_number)
{
	for_each_member(freeze, json_object_get(result, "freezes")) {
		const json_t *tid = json_object_get(freeze, "tid");
		double start_ns = json_get_number(freeze, "at_ns");
		double end_ns = start_ns + json_get_number(freeze, "length_ns");
		auto_free char *answer = moment_label(freeze);
		auto_free char *label =
			must_format("%s froze: %s", json_get_text(freeze, "thread"), answer);
		int64_t process = file_number;

		for_each_member(series, result_series(result))
			if (json_equal(json_object_get(series, "tid"), tid))
				process = process_of(series, file_number);
		for (int is_end = 0; is_end <= 1 && isfinite(end_ns); is_end++) {
			json_t *event = add_event(events, is_end ? "e" : "b", label, process,
						  json_integer_value(tid));

			json_put(event, "cat", json_string("freeze"));
			json_put(
				event, "id2",
				json_pack("{s:o}", "local", json_printf("%#zx", freeze_index + 1)));
			json_put(event, "ts", json_real((is_end ? end_ns : start_ns) / 1e3));
			if (!is_end)
				put_stacks(event, freeze);
		}
	}
}

static void collect_windows(json_t *events, const json_t *result, int64_t file_number,
			    struct slices *slices)
{
	add_freezes(events, result, file_number);
	for_each_member(window, json_object_get(result, "windows")) {
		auto_free char *label = window_label(window);

		for_each_member(timeline, json_object_get(window, "lanes")) {
			int64_t process = process_of(timeline, file_number);
			int64_t thread = json_integer_value(json_object_get(timeline, "tid"));

			name_track(events, "thread_name", json_get_text(timeline, "name"), process,
				   thread);
			collect(json_object_get(timeline, "pieces"), process, thread, slices);
			if (timeline_index)
				continue;
			json_t *mark = add_event(events, "i", label, process, thread);

			json_put(mark, "ts",
				 json_real(fmax(json_get_number(window, "at_ns"), 0) / 1e3));
			json_put(mark, "s", json_string("p"));
			put_stacks(mark, window);
		}
	}
}

/* A result with no windows still has its worst stalls. */
static void collect_stalls(json_t *events, const json_t *result, struct slices *slices)
{
	for_each_member(series, result_series(result)) {
		auto_free char *label = series_label(series);

		name_track(events, "thread_name", label, 1, (int64_t)series_index + 1);
		collect(json_object_get(series, "stalls"), 1, (int64_t)series_index + 1, slices);
	}
}

void write_trace(const json_t *result, FILE *out)
{
	auto_json *trace = json_object();
	json_t *events = json_array();
	struct slices slices = {0};

	collect_windows(events, result, 0, &slices);
	for_each_member(source, json_object_get(result, "sources")) {
		int64_t number = (int64_t)source_index + 1;

		if (json_array_size(json_object_get(source, "windows")))
			name_track(events, "process_name", file_label(source), number, 0);
		collect_windows(events, source, number, &slices);
	}
	if (!slices.count)
		collect_stalls(events, result, &slices);
	add_slices(events, &slices);
	json_put(trace, "traceEvents", events);
	json_put(trace, "displayTimeUnit", json_string("ns"));
	json_dumpf(trace, out, JSON_COMPACT | JSON_REAL_PRECISION(15));
	fputc('\n', out);
	free(slices.items);
}
