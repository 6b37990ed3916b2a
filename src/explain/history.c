#include "explain/history.h"

#include "base/alloc.h"
#include "base/version.h"
#include "explain/explanation.h"
#include "explain/notes.h"
#include "explain/windows.h"
#include "result/label.h"

#define MOST_LATEST 20
#define MOST_CAUSES 200
#define MOST_THREAD_NAMES 32
#define OTHER_THREADS "(other threads)"
/* 30 years. A saved count past this is damaged, and could overflow. */
#define LARGEST_COUNT (NS_PER_S * NS_PER_S)

static const char *const lists[] = {"freezes", "latest", "causes", "counters", "series", "windows"};
static const char *const counts[] = {"stall_count", "freeze_count"};

static int64_t count_in(const json_t *object, const char *key)
{
	return MIN(MAX(json_integer_value(json_object_get(object, key)), 0), LARGEST_COUNT);
}

static void add_to(json_t *object, const char *key, int64_t more)
{
	json_put(object, key, json_count(count_in(object, key) + more));
}

static void raise_to(json_t *object, const char *key, int64_t value)
{
	json_put(object, key, json_count(MAX(count_in(object, key), value)));
}

static bool agree_in(const json_t *left, const json_t *right, const char *key)
{
	json_t *value = json_object_get(left, key);

	return value ? json_equal(value, json_object_get(right, key))
		     : !json_object_get(right, key);
}

const char *history_program(const json_t *document)
{
	if (!result_is_log(document) || json_get_number(document, "schema") != JSON_SCHEMA)
		return NULL;
	return json_get_text(json_object_get(document, "program"), "name");
}

static json_t *counter_of(const struct history *history, enum cause cause)
{
	json_t *counters = json_object_get(history->kept, "counters");

	for_each_member(counter, counters)
		if (same_text(json_get_text(counter, "cause"), cause_rows[cause].name))
			return counter;
	json_t *counter = must(json_pack("{s:s, s:i, s:i}", "cause", cause_rows[cause].name,
					 "stalls", 0, "lost_ns", 0));

	json_push(counters, counter);
	return counter;
}

void history_start(struct history *history, const struct explain_session *session, json_t *earlier)
{
	auto_json *fresh = must(result_new("explain"));
	const char *since = json_get_text(json_object_get(earlier, "follow"), "since");

	*history = (struct history){
		.kept = must(json_object()),
		.label = must_copy(session->target.name),
		.earlier_ns = count_in(earlier, "duration_ns"),
		.earlier_lost_events = count_in(earlier, "lost_events"),
	};
	json_put(history->kept, "follow", json_object());
	json_put(json_object_get(history->kept, "follow"), "since",
		 json_text(*since ? since : json_get_text(fresh, "created")));
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		add_to(history->kept, counts[i], count_in(earlier, counts[i]));
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		json_t *list = json_array();

		for_each_member(entry, json_object_get(earlier, lists[i]))
			if (json_is_object(entry))
				json_array_append(list, entry);
		json_put(history->kept, lists[i], list);
	}
	/* A counter that appears only with its first stall would never be seen to rise. */
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		counter_of(history, cause);
}

static void count(struct history *history, enum cause cause, bool is_freeze, struct tally share)
{
	json_t *counter = counter_of(history, cause);

	add_to(counter, "stalls", share.stalls);
	add_to(counter, "lost_ns", share.lost_ns);
	add_to(history->kept, is_freeze ? "freeze_count" : "stall_count", share.stalls);
	history->has_news = true;
}

void history_count(struct history *history, enum cause cause, int64_t lost_ns)
{
	count(history, cause, false, (struct tally){.stalls = 1, .lost_ns = lost_ns});
}

/* It may have been logged while it was still going on, perhaps under another of its threads. */
static void remove_earlier_part(json_t *list, const json_t *moment)
{
	for_each_member(entry, list) {
		int64_t apart_ns = llabs(count_in(entry, "at_ns") - count_in(moment, "at_ns"));
		bool is_of_its_thread =
			agree_in(entry, moment, "tid") || count_in(moment, "threads") > 1;

		if (json_is_false(json_object_get(entry, "ended")) && is_of_its_thread &&
		    agree_in(entry, moment, "kind") && 4 * apart_ns < count_in(entry, "length_ns"))
			json_array_remove(list, entry_index--);
	}
}

/* Where it belongs in a list that has the largest first. */
static size_t place_by(json_t *list, const json_t *item, const char *key)
{
	for_each_member(entry, list)
		if (count_in(entry, key) < count_in(item, key))
			return entry_index;
	return json_array_size(list);
}

static void insert_within(json_t *list, size_t place, json_t *item, size_t most)
{
	json_array_insert(list, place, item);
	while (json_array_size(list) > most)
		json_array_remove(list, most);
}

static void rank_moment(json_t *list, json_t *moment)
{
	remove_earlier_part(list, moment);
	insert_within(list, place_by(list, moment, "length_ns"), moment, MOST_STACKS);
}

/* A job that runs each night has a new PID each time, and is one culprit all the same. */
static void add_to_causes(json_t *causes, const json_t *moment, struct tally share)
{
	static const char *const keys[] = {"cause",  "name",	  "unit",
					   "sender", "container", "internal"};
	auto_json *cause = NULL;

	for_each_member(entry, causes) {
		size_t agreed = 0;

		while (agreed < COUNT_OF(keys) && agree_in(entry, moment, keys[agreed]))
			agreed++;
		if (agreed < COUNT_OF(keys))
			continue;
		cause = json_incref(entry);
		json_array_remove(causes, entry_index);
		break;
	}
	cause = cause ?: must(json_object());
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_object_set(cause, keys[i], json_object_get(moment, keys[i]));
	add_to(cause, "stalls", share.stalls);
	add_to(cause, "lost_ns", share.lost_ns);
	raise_to(cause, "worst_ns", count_in(moment, "length_ns"));
	/* The least gives way, or a newcomer could never add up. */
	if (json_array_size(causes) >= MOST_CAUSES)
		json_array_remove(causes, MOST_CAUSES - 1);
	json_array_insert(causes, place_by(causes, cause, "lost_ns"), cause);
}

/* By name, as threads come and go. */
static json_t *series_named(struct history *history, const char *name)
{
	json_t *all = result_series(history->kept);

	for_each_member(series, all)
		if (same_text(json_get_text(series, "name"), name) ||
		    series_index == MOST_THREAD_NAMES)
			return series;
	json_t *series = must(result_add_empty_series(
		history->kept, json_array_size(all) < MOST_THREAD_NAMES ? name : OTHER_THREADS));

	series_put_distribution(series, &(struct distribution){0}, 1);
	add_to(series, "stall_count", 0);
	add_to(series, "freeze_count", 0);
	add_to(series, "lost_ns", 0);
	return series;
}

static void delay(json_t *object, const char *key, int64_t delay_ns)
{
	if (json_object_get(object, key))
		add_to(object, key, delay_ns);
}

static void delay_window(json_t *window, int64_t delay_ns)
{
	delay(window, "at_ns", delay_ns);
	delay(window, "from_ns", delay_ns);
	delay(window, "until_ns", delay_ns);
	for_each_member(lane, json_object_get(window, "lanes"))
		for_each_member(piece, json_object_get(lane, "pieces"))
			delay(piece, "at_ns", delay_ns);
}

/* The shortest of that kind gives way. Gives false if this would be it. */
static bool make_room_for_window(json_t *windows, const json_t *moment)
{
	size_t alike = 0;

	for_each_member(window, windows) {
		if (!agree_in(window, moment, "kind") || ++alike < MOST_WINDOWS)
			continue;
		return count_in(window, "length_ns") < count_in(moment, "length_ns") &&
		       json_array_remove(windows, window_index) == 0;
	}
	return true;
}

/* Times in a result count from the beginning of the first run, less the gaps between runs. */
void history_add(struct history *history, json_t *moment, struct tally share,
		 const struct thread_table *threads)
{
	json_t *kept = history->kept;
	json_t *windows = json_object_get(kept, "windows");
	json_t *series = series_named(history, json_get_text(moment, "thread"));
	bool is_freeze = same_text(json_get_text(moment, "kind"), "freeze");
	auto_json *in_this_run = must(json_copy(moment));

	delay(moment, "at_ns", history->earlier_ns);
	count(history, cause_named(json_get_text(moment, "cause")), is_freeze, share);
	add_to_causes(json_object_get(kept, "causes"), moment, share);
	add_to(series, is_freeze ? "freeze_count" : "stall_count", share.stalls);
	add_to(series, "lost_ns", share.lost_ns);
	if (is_freeze)
		raise_to(series, "longest_freeze_ns", count_in(moment, "length_ns"));
	rank_moment(is_freeze ? json_object_get(kept, "freezes")
			      : json_object_get(series, "stalls"),
		    moment);
	remove_earlier_part(json_object_get(kept, "latest"), moment);
	insert_within(json_object_get(kept, "latest"), 0, moment, MOST_LATEST);
	remove_earlier_part(windows, moment);
	if (!make_room_for_window(windows, moment))
		return;
	json_t *window = window_around(threads, in_this_run, (pid_t)count_in(moment, "tid"),
				       json_get_text(moment, "kind"));

	delay_window(window, history->earlier_ns);
	json_array_insert_new(windows, place_by(windows, window, "length_ns"), window);
	history->has_new_worst = true;
}

json_t *history_result(const struct history *history, struct explain_session *session)
{
	json_t *result = must(result_new("explain"));
	auto_json *kept = must(json_deep_copy(history->kept));
	json_t *follow = json_object_get(kept, "follow");
	auto_strings struct strings notes = {0};
	int64_t duration_ns = history->earlier_ns + monotonic_ns() - session->span.start_ns;

	result_describe_watch(result, session);
	json_object_update(result, kept);
	json_put(follow, "label", json_text(history->label));
	json_put(follow, "threads", json_count((int64_t)session->threads.living));
	json_put(follow, "updated_ns", json_count(posix_clock_ns(CLOCK_REALTIME)));
	/* A limit holds for a program that had no stall. */
	if (!json_array_size(result_series(result)))
		series_named(&(struct history){.kept = result}, session->target.name);
	for_each_member(series, result_series(result))
		json_put(series, "threshold_ns", json_count(session->threshold_ns));
	json_put(result, "began_ns", json_null());
	json_put(result, "duration_ns", json_count(duration_ns));
	json_put(result, "traced_events", json_count(session->tracker.events));
	json_put(result, "lost_events",
		 json_count(history->earlier_lost_events + session->tracker.lost_events));
	json_put(result, "steal_ns", json_null());
	json_put(result, "quotas", json_array());
	json_put(result, "advice", json_array());
	log_notes(result, session, &notes);
	result_add_notes(result, &notes);
	return result;
}

void history_free(struct history *history)
{
	json_decref(history->kept);
	free(history->label);
}
