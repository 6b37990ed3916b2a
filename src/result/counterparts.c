#include "result/counterparts.h"

#include "base/alloc.h"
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

/* For what is no thread: a namesake; else the series in the same place; else the first. */
static const json_t *stand_in(const json_t *before, const json_t *namesake, size_t place)
{
	const json_t *all = result_series(before);

	if (namesake)
		return namesake;
	if (place < json_array_size(all))
		return json_array_get(all, place);
	return json_array_get(all, 0);
}

static bool has_samples(const json_t *series)
{
	return json_get_number(series, "samples") > 0;
}

void find_counterparts(const json_t *before, const json_t *after, struct series_pairs *pairs)
{
	bool are_threads = result_is(before, "explain") && result_is(after, "explain");
	auto_json *by_name = json_object();
	auto_json *by_thread = json_object();
	auto_json *later_by_name = json_object();

	for_each_member(series, result_series(before)) {
		auto_free char *thread = thread_label(series);

		index_add(by_name, json_get_text(series, "name"), series);
		index_add(by_thread, thread, series);
	}
	for_each_member(series, result_series(after)) {
		auto_free char *thread = thread_label(series);
		const char *name = json_get_text(series, "name");
		size_t rank = index_add(later_by_name, name, series);
		const json_t *earlier = index_get(by_name, name, rank);

		if (are_threads && json_object_get(by_thread, thread))
			earlier = index_get(by_thread, thread, 0);
		if (are_threads && !(has_samples(earlier) && has_samples(series)))
			continue;
		if (!earlier)
			earlier = stand_in(before, index_get(by_name, name, 0), series_index);
		if (earlier)
			*LIST_ADD(pairs) = (struct series_pair){earlier, series};
	}
}
