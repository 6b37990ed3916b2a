#include "result/counterparts.h"

#include "base/alloc.h"
#include "base/text.h"
#include "result/label.h"

/* An index is an object of lists. Gives the series' rank among those with its key. */
static size_t index_add(json_t *index, const char *key, json_t *series)
{
	if (!json_object_get(index, key))
		json_object_set_new_nocheck(index, key, json_array());
	json_t *list = json_object_get(index, key);

	json_array_append(list, series);
	return json_array_size(list) - 1;
}

static const json_t *index_get(const json_t *index, const char *key, size_t rank)
{
	return json_array_get(json_object_get(index, key), rank);
}

static json_t *compared_in(const json_t *result)
{
	return metrics_of(result) ?: result_series(result);
}

/* A name such as cpu3, or a file's, says where a series was measured, and not what. */
static bool has_generated_name(const json_t *result, const json_t *series)
{
	const char *name = json_get_text(series, "name");
	auto_free char *stem = must(strndup(name, strcspn(name, "0123456789")));

	if (series_is_named_after_file(result))
		return true;
	return text_is_number(name + strlen(stem)) &&
	       text_has_word("cpu thread column table IRQ- Thr- Usr- CPU-", stem, " ");
}

/* hyperfine 1 keeps a name in place of the command, so what could be either is taken for a name. */
static bool is_command_line(const json_t *result, const json_t *series)
{
	const char *name = json_get_text(series, "name");
	bool is_alone = json_array_size(result_series(result)) == 1;

	if (series_has_own_name(series))
		return false;
	return result_is(result, "compare") ||
	       (result_is(result, "hyperfine") && strpbrk(name, is_alone ? " /" : "/"));
}

/* Whether nobody named them, as with ./old and ./new, or the one figure that --metric picks. */
static bool is_unnamed(const json_t *result)
{
	if (metrics_of(result))
		return json_array_size(metrics_of(result)) == 1;
	for_each_member(series, result_series(result))
		if (!is_command_line(result, series))
			return false;
	return true;
}

static bool match_by_place(const json_t *before, const json_t *after, const json_t *by_name)
{
	for_each_member(series, compared_in(after))
		if (json_object_get(by_name, json_get_text(series, "name")))
			return false;
	return json_array_size(compared_in(before)) == json_array_size(compared_in(after)) &&
	       is_unnamed(before) && is_unnamed(after);
}

/* For a series without a namesake. NULL if its name tells that it is new. */
static const json_t *stand_in(const json_t *before, const json_t *after, size_t place,
			      bool is_by_place)
{
	const json_t *all = compared_in(before);
	const json_t *earlier = json_array_get(all, place) ?: json_array_get(all, 0);

	if (is_by_place || has_generated_name(before, earlier) ||
	    has_generated_name(after, json_array_get(compared_in(after), place)))
		return earlier;
	return NULL;
}

static bool has_samples(const json_t *series)
{
	return json_get_number(series, "samples") > 0;
}

static void list_unmatched(json_t *report, const char *key, const json_t *series)
{
	auto_free char *label = series_label(series);

	if (!json_object_get(report, key))
		json_put(report, key, json_array());
	json_push(json_object_get(report, key), json_text(label));
}

static int by_before(const void *left, const void *right)
{
	return COMPARE((uintptr_t)((const struct series_pair *)left)->before,
		       (uintptr_t)((const struct series_pair *)right)->before);
}

/* Sorts pairs. */
static void list_gone(const json_t *before, struct series_pairs *pairs, json_t *report)
{
	LIST_SORT(pairs, by_before);
	for_each_member(series, compared_in(before))
		if (!pairs->count || !bsearch(&(struct series_pair){.before = series}, pairs->items,
					      pairs->count, sizeof(*pairs->items), by_before))
			list_unmatched(report, "gone_series", series);
}

void find_counterparts(const json_t *before, const json_t *after, struct series_pairs *pairs,
		       json_t *report)
{
	bool are_threads = result_is(before, "explain") && result_is(after, "explain");
	bool are_alike = !metrics_of(before) == !metrics_of(after);
	auto_json *by_name = json_object();
	auto_json *by_thread = json_object();
	auto_json *later_by_name = json_object();
	struct series_pairs found = {0};

	for_each_member(series, compared_in(before)) {
		auto_free char *thread = thread_label(series);

		index_add(by_name, json_get_text(series, "name"), series);
		index_add(by_thread, thread, series);
	}
	bool is_by_place = match_by_place(before, after, by_name);

	for_each_member(series, compared_in(after)) {
		auto_free char *thread = thread_label(series);
		const char *name = json_get_text(series, "name");
		size_t rank = index_add(later_by_name, name, series);
		const json_t *earlier = index_get(by_name, name, rank);

		if (are_threads && json_object_get(by_thread, thread))
			earlier = index_get(by_thread, thread, 0);
		if (are_threads && !(has_samples(earlier) && has_samples(series)))
			continue;
		earlier = earlier ?: index_get(by_name, name, 0);
		earlier = earlier ?: stand_in(before, after, series_index, is_by_place);
		if (earlier && are_alike && series_is_timed(earlier) == series_is_timed(series))
			*LIST_ADD(&found) = (struct series_pair){earlier, series};
		else
			list_unmatched(report, "new_series", series);
	}
	for_each_item(pair, &found)
		*LIST_ADD(pairs) = *pair;
	if (!are_threads)
		list_gone(before, &found, report);
	free(found.items);
}
