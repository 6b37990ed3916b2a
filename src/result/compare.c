#include "result/compare.h"

#include "base/alloc.h"
#include "result/label.h"
#include "result/percentile.h"

#include <math.h>

/* A percentile rests on the samples beyond it. */
#define FEWEST_BEYOND 10
#define MOST_THREADS_WARNED_OF 2

/* The shortest name that tells a file from the others. */
static char *source_name(char *const *paths, size_t count, size_t index)
{
	bool base_is_shared = false;

	for (size_t other = 0; other < count; other++) {
		if (other < index && same_text(paths[other], paths[index]))
			return must_format("%s (%zu)", basename(paths[index]), index + 1);
		base_is_shared |= !same_text(paths[other], paths[index]) &&
				  same_text(basename(paths[other]), basename(paths[index]));
	}
	return must_copy(base_is_shared ? paths[index] : basename(paths[index]));
}

static void warn_of_few_samples(const json_t *series, struct notes *notes)
{
	auto_free char *label = series_label(series);
	double samples = json_get_number(series, "samples");

	for (const struct statistic *statistic = percentile_statistics; statistic->name;
	     statistic++) {
		double needed = round(FEWEST_BEYOND * 100 / (100 - statistic->percent));

		if (samples < needed) {
			notes_add(
				notes,
				"%s has too few samples for %s and above: %s, where %s are needed.",
				label, statistic->name, COUNT_TEXT(samples), COUNT_TEXT(needed));
			return;
		}
	}
}

static json_t *compare_series(const json_t *before, const json_t *after, struct notes *notes)
{
	auto_free char *before_label = series_label(before), *after_label = series_label(after);
	json_t *ratios = json_object();

	for (size_t i = 0; i < COUNT_OF(summary_statistics); i++) {
		const char *name = summary_statistics[i];
		struct reading old = series_reading(before, name),
			       new = series_reading(after, name);
		bool known = old.kind == READING_KNOWN && new.kind == READING_KNOWN;

		json_put(ratios, name, json_figure(known ? new.high / old.high : NAN));
	}
	warn_of_few_samples(before, notes);
	warn_of_few_samples(after, notes);
	return json_pack("{sososo}", "before", json_text(before_label), "after",
			 json_text(after_label), "ratio", ratios);
}

/* The very thread; else the namesake that has the same rank among its namesakes; else NULL. */
static const json_t *same_thread(const json_t *before, const json_t *after, size_t place)
{
	const json_t *thread = json_array_get(result_series(after), place);
	const char *name = json_get_text(thread, "name");
	const json_t *namesake = NULL;
	ssize_t rank = 0;

	for (size_t i = 0; i < place; i++)
		rank += same_text(json_get_text(json_array_get(result_series(after), i), "name"),
				  name);
	for_each_member(other, result_series(before)) {
		if (!same_text(json_get_text(other, "name"), name))
			continue;
		if (json_get_number(other, "tid") == json_get_number(thread, "tid"))
			return other;
		if (rank-- == 0)
			namesake = other;
	}
	return namesake;
}

static void compare_threads(const json_t *before, const json_t *after, json_t *changes,
			    struct notes *notes)
{
	for_each_member(thread, result_series(after)) {
		auto_notes struct notes warnings = {0};

		if (!(json_get_number(thread, "samples") > 0))
			continue;
		const json_t *earlier = same_thread(before, after, thread_index);

		if (!(json_get_number(earlier, "samples") > 0))
			continue;
		json_push(changes, compare_series(earlier, thread, &warnings));
		if (thread_index < MOST_THREADS_WARNED_OF)
			notes_extend(notes, &warnings);
	}
}

/* The series of the same name; else the one in the same place; else the first. */
static const json_t *counterpart(const json_t *result, const json_t *series, size_t place)
{
	for_each_member(other, result_series(result))
		if (same_text(json_get_text(other, "name"), json_get_text(series, "name")))
			return other;
	return json_array_get(result_series(result), place)
		       ?: json_array_get(result_series(result), 0);
}

static void add_difference(json_t *differences, const char *file, const char *what, json_t *before,
			   json_t *after)
{
	before = before ?: json_null();
	after = after ?: json_null();
	if (!json_equal(before, after))
		json_push(differences,
			  json_pack("{sososOsO}", "file", json_text(file), "what", json_text(what),
				    "before", before, "after", after));
}

static void find_differences(json_t *differences, const char *file, json_t *before, json_t *after)
{
	static const char *const fields[] = {"kind", "isolation", "version"};
	static const char *const groups[] = {"machine", "settings"};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		add_difference(differences, file, fields[i], json_object_get(before, fields[i]),
			       json_object_get(after, fields[i]));
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		json_t *old = json_object_get(before, groups[i]),
		       *new = json_object_get(after, groups[i]);
		auto_json *keys = json_object();
		const char *key;
		json_t *ignored;

		json_object_update(keys, old);
		json_object_update(keys, new);
		json_object_del(keys, "cores"); /* cpu_count and cpu_model say it shorter */
		json_object_foreach(keys, key, ignored)
			add_difference(differences, file, key, json_object_get(old, key),
				       json_object_get(new, key));
	}
}

static void add_source(json_t *combined, json_t *result, const char *file, struct notes *notes)
{
	json_t *source = json_copy(result);

	json_object_del(source, "series");
	json_put(source, "file", json_text(file));
	json_push(json_object_get(combined, "sources"), source);
	for_each_member(series, result_series(result)) {
		json_put(series, "source", json_text(file));
		json_array_append(result_series(combined), series);
	}
	for_each_member(note, json_object_get(result, "notes"))
		notes_add(notes, "%s: %s", file, json_string_value(note) ?: "");
	if (!result_is_valid(result)) {
		auto_free char *reason =
			must_format("%s: %s", file, json_get_text(result, "invalid_reason"));

		result_invalidate(combined, reason);
	}
}

json_t *results_combine(json_t *results, char *const *paths)
{
	json_t *combined = result_new("report"), *first = json_array_get(results, 0);
	json_t *changes = json_array(), *differences = json_array();
	auto_notes struct notes notes = {0};

	json_put(combined, "sources", json_array());
	for_each_member(result, results) {
		auto_free char *file = source_name(paths, json_array_size(results), result_index);

		add_source(combined, result, file, &notes);
		if (result == first)
			continue;
		find_differences(differences, file, first, result);
		if (!result_is(result, json_get_text(first, "kind")))
			notes_add(&notes, "the files are of different kinds, so their figures may "
					  "not measure the same thing.");
		if (result_is(first, "explain") && result_is(result, "explain")) {
			compare_threads(first, result, changes, &notes);
			continue;
		}
		for_each_member(series, result_series(result)) {
			const json_t *before = counterpart(first, series, series_index);

			if (before)
				json_push(changes, compare_series(before, series, &notes));
		}
	}
	json_put(combined, "changes", changes);
	json_put(combined, "differences", differences);
	result_add_notes(combined, &notes);
	return combined;
}
