#include "result/label.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "result/causes.h"
#include "result/kind.h"

#define NEARLY_ALL 0.95
#define FRAMES_SHOWN 6

bool series_is_thread(const json_t *series)
{
	return json_object_get(series, "time_ns") != NULL;
}

bool series_is_named_after_file(const json_t *result)
{
	return json_array_size(result_series(result)) == 1 &&
	       kind_of(result).naming == NAMED_AFTER_FILE;
}

bool series_has_own_name(const json_t *series)
{
	const char *command = json_get_text(series, "command");

	return *command && !same_text(command, json_get_text(series, "name"));
}

char *thread_label_under(const json_t *object, const char *name_key)
{
	const json_t *tid = json_object_get(object, "tid");

	if (!json_is_integer(tid))
		return must_copy(json_get_text(object, name_key));
	return must_format("%s/%lld", json_get_text(object, name_key), json_integer_value(tid));
}

char *thread_label(const json_t *thread)
{
	return thread_label_under(thread, "name");
}

const char *file_label(const json_t *object)
{
	const char *label = json_get_text(object, "label");

	return *label ? label : json_get_text(object, "file");
}

/* The same, with nothing of its file. */
static char *series_own_label(const json_t *series)
{
	const char *side = json_get_text(series, "side");
	auto_free char *name = thread_label(series);

	if (!*side)
		return TAKE(name);
	return must_format("%s: %s", side, name);
}

char *series_label(const json_t *series)
{
	const char *label = json_get_text(series, "label");
	const char *source = json_get_text(series, "source");

	if (*label)
		return must_copy(label);
	auto_free char *name = series_own_label(series);

	if (!*source || same_text(source, name))
		return TAKE(name);
	return must_format("%s: %s", source, name);
}

char *interval_label(const json_t *interval)
{
	const char *state = json_get_text(interval, "state");
	const char *cause = json_get_text(interval, "cause");
	const char *name = json_get_text(interval, "name");
	double cpu = json_get_number(interval, "cpu");

	if (same_text(state, "running") && cpu >= 0)
		return must_format("runs on CPU %.0f", cpu);
	if (same_text(state, "running"))
		return must_copy("runs");
	if (same_text(state, "sleeping") && same_text(name, NOT_WOKEN))
		return must_copy("sleeps");
	if (same_text(state, "sleeping") && same_text(name, STOPPED))
		return must_copy("is stopped");
	if (same_text(state, "sleeping"))
		return must_format("sleeps, woken by %s", name);
	if (cause_rows[cause_named(cause)].is_task && cpu >= 0)
		return must_format("%s holds CPU %.0f", name, cpu);
	return must_format("%s: %s", cause, name);
}

char *culprit_details(const json_t *culprit)
{
	auto_strings struct strings details = {0};
	const char *container = json_get_text(culprit, "container");

	if (*json_get_text(culprit, "sender"))
		strings_add(&details, "from %s", json_get_text(culprit, "sender"));
	if (json_get_number(culprit, "pid") > 0)
		strings_add(&details, "pid %.0f", json_get_number(culprit, "pid"));
	if (json_is_true(json_object_get(culprit, "namesakes")))
		strings_add(&details, "other processes of that name");
	if (*container)
		strings_add(&details, "container %s", container);
	else if (*json_get_text(culprit, "unit"))
		strings_add(&details, "%s", json_get_text(culprit, "unit"));
	if (*json_get_text(culprit, "priority") &&
	    cause_rows[cause_named(json_get_text(culprit, "cause"))].is_task)
		strings_add(&details, "%s", json_get_text(culprit, "priority"));
	return strings_join(&details, ", ");
}

char *culprit_label(const json_t *culprit)
{
	auto_free char *details = culprit_details(culprit);

	return must_format("%s%s%s", json_get_text(culprit, "name"), *details ? ", " : "", details);
}

static char *own_code_label(const json_t *moment)
{
	const json_t *own = json_array_get(json_object_get(moment, "parts"), 0);
	double share = json_get_number(own, "length_ns") / json_get_number(moment, "length_ns");
	const char *function = json_get_text(moment, "function");
	auto_free char *place = must_format("%s%s", *function ? ", in " : "", function);

	if (share < NEARLY_ALL)
		return must_format("its own code%s, for %.0f%% of it", place, 100 * share);
	return must_format("its own code%s", *place ? place : ": the kernel took nothing");
}

static char *holder_label(const json_t *holder)
{
	const char *function = json_get_text(holder, "function");
	auto_free char *name = thread_label(holder);

	if (json_is_true(json_object_get(holder, "asleep")))
		return must_format("%s, which was asleep%s%s", name, *function ? " in " : "",
				   function);
	return must_format("%s%s%s", name, *function ? ", which was in " : "", function);
}

char *moment_label(const json_t *moment)
{
	const char *cause = json_get_text(moment, "cause");
	const char *name = json_get_text(moment, "name");
	const json_t *holder = json_object_get(moment, "holder");
	const struct cause_row *row = &cause_rows[cause_named(cause)];
	auto_free char *holder_name = holder_label(holder);
	auto_free char *culprit = culprit_label(moment);

	if (row == &cause_rows[CAUSE_OWN])
		return own_code_label(moment);
	if (row == &cause_rows[CAUSE_WAIT] && same_text(name, NOT_WOKEN))
		return must_copy("it was still waiting to be woken");
	if (row == &cause_rows[CAUSE_WAIT] && same_text(name, STOPPED))
		return must_copy("a signal had stopped it");
	if (row->internal_words && json_is_true(json_object_get(moment, "internal")))
		return must_format("%s %s", row->internal_words, holder ? holder_name : name);
	if (row == &cause_rows[CAUSE_LOCK] && holder)
		return must_format("%s %s, held by %s", row->words, name, holder_name);
	if (row == &cause_rows[CAUSE_SYSCALL] && *json_get_text(moment, "function"))
		return must_format("%s %s, in %s", row->words, name,
				   json_get_text(moment, "function"));
	if (row->words)
		return must_format("%s %s", row->words, name);
	return must_format("%s: %s", cause, culprit);
}

static bool is_offset(const json_t *frame)
{
	return strstr(json_string_value(frame) ?: "", "+0x") != NULL;
}

/* The innermost functions, as in "keysCommand < call < ... < aeMain". Offsets give way to names. */
static char *stack_in_brief(const json_t *owner)
{
	auto_strings struct strings frames = {0};
	json_t *stack = json_object_get(owner, "stack");
	size_t named = 0;

	for_each_member(frame, stack)
		named += !is_offset(frame);
	for_each_member(frame, stack) {
		bool is_left_out = is_offset(frame) && 2 * named > json_array_size(stack);
		const char *text = is_left_out ? "..." : json_string_value(frame);

		if (text && frames.count < FRAMES_SHOWN &&
		    !(frames.count && same_text(frames.items[frames.count - 1], text)))
			*LIST_ADD(&frames) = must_copy(text);
	}
	return strings_join(&frames, " < ");
}

char *stacks_label(const json_t *moment)
{
	const json_t *other = json_object_get(moment, "holder");
	auto_free char *own = stack_in_brief(moment);
	auto_free char *holder = stack_in_brief(other);
	bool was_unseen = json_object_get(other, "asleep") && !json_object_get(other, "function");
	const char *lead = was_unseen ? "the holder let go in " : "the holder in ";

	return must_format("%s%s%s%s%s", *own ? "in " : "", own, *own && *holder ? "; " : "",
			   *holder ? lead : "", holder);
}

/* Only a log's moments have a kind. */
struct short_text moment_time(const json_t *moment)
{
	const char *time = json_get_text(moment, "time");
	struct short_text when;

	if (json_object_get(moment, "kind"))
		snprintf(when.text, sizeof(when.text), "%.19sZ", time);
	else
		snprintf(when.text, sizeof(when.text), "%.6f s",
			 json_get_number(moment, "at_ns") / 1e9);
	return when;
}

char *window_label(const json_t *window)
{
	auto_free char *answer = moment_label(window);

	return must_format("A %s of %s at %s, %s", json_get_text(window, "around"),
			   DURATION_TEXT(json_get_number(window, "length_ns")),
			   moment_time(window).text, answer);
}

/* renamed holds each new label under the old one. */
static void rename_in(json_t *list, const char *key, const json_t *renamed)
{
	for_each_member(item, list) {
		json_t *label = json_object_get(renamed, json_get_text(item, key));

		if (label)
			json_object_set(item, key, label);
	}
}

void result_set_label(json_t *result, const char *label)
{
	auto_json *renamed = json_object();

	json_put(result, "label", json_text(label));
	if (kind_of(result).holds_files)
		return;
	for_each_member(series, result_series(result)) {
		auto_free char *old = series_label(series);
		auto_free char *own = series_own_label(series);
		auto_free char *both = must_format("%s: %s", label, own);
		json_t *new = json_text(series_is_named_after_file(result) ? label : both);

		json_object_set(renamed, old, new);
		json_put(series, "label", new);
	}
	for_each_member(metric, metrics_of(result)) {
		auto_free char *own = series_own_label(metric);

		json_put(metric, "label", json_printf("%s: %s", label, own));
	}
	rename_in(json_object_get(result, "limits"), "series", renamed);
	rename_in(json_object_get(result, "changes"), "before", renamed);
	rename_in(json_object_get(result, "changes"), "after", renamed);
}

void report_nest_labels(json_t *report, const char *outer)
{
	for_each_member(series, result_series(report)) {
		auto_free char *inner = series_label(series);

		json_put(series, "label", json_printf("%s: %s", outer, inner));
	}
}
