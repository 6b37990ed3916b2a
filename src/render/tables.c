#include "render/tables.h"

#include "base/alloc.h"
#include "result/causes.h"
#include "result/kind.h"
#include "result/missed.h"
#include "result/percentile.h"
#include "result/result.h"

#include <math.h>

#define WORST_STALLS_SHOWN 5
#define CAUSES_SHOWN 8
#define COUNTS_SHOWN 4

void table_series_row(struct table *table, const json_t *series)
{
	auto_free char *label = series_label(series);

	table_row(table, label);
}

void table_count_cell(struct table *table, const json_t *object, const char *key)
{
	double count = json_get_number(object, key);

	if (count >= 1e9)
		table_cell(table, "%s G", FIGURE_TEXT(count / 1e9));
	else if (count >= 1e7)
		table_cell(table, "%s M", FIGURE_TEXT(count / 1e6));
	else
		table_cell(table, "%s", COUNT_TEXT(count));
}

void table_time_cell(struct table *table, const json_t *object, const char *key)
{
	table_cell(table, "%s", DURATION_TEXT(json_get_number(object, key)));
}

static void latency_cells(struct table *table, const json_t *series)
{
	table_count_cell(table, series, "samples");
	for (size_t i = 0; i < COUNT_OF(summary_statistics); i++)
		table_cell(table, "%s", READING_TEXT(series, summary_statistics[i]));
}

void table_of_latency(const json_t *result, struct table *table)
{
	const char *title = kind_of(result).title;

	if (series_is_thread(json_array_get(result_series(result), 0)))
		title = "Latency from wake-up to running";
	table_start(table, title, "<series|samples|min|p50|p99|p99.9|max");
	for_each_member(series, result_series(result)) {
		if ((series_is_thread(series) || result_is_log(series_origin(result, series))) &&
		    !(json_get_number(series, "samples") > 0))
			continue;
		table_series_row(table, series);
		latency_cells(table, series);
		auto_json *corrected = series_with_missed(result, series);

		if (corrected == series)
			continue;
		table_row(table, "+ missed");
		latency_cells(table, corrected);
	}
}

static void memory_cell(struct table *table, const json_t *memory)
{
	double local = json_get_number(memory, "local_pages") / json_get_number(memory, "pages");

	if (isfinite(local))
		table_cell(table, "%.0f%% on node %.0f", floor(local * 100),
			   json_get_number(memory, "node"));
	else
		table_cell(table, "not verified");
}

void table_of_scheduling(const json_t *result, struct table *table)
{
	bool memory = json_object_get(json_array_get(result_series(result), 0), "memory");

	table_start(table, "Migrations and context switches",
		    memory ? "<series|migrations|involuntary|voluntary|<pages"
			   : "<series|migrations|involuntary|voluntary");
	for_each_member(series, result_series(result)) {
		const json_t *switches = json_object_get(series, "switches");

		if (!switches && !json_is_number(json_object_get(series, "migrations")))
			continue;
		if (series_is_thread(series)) /* table_of_thread_counts has it */
			continue;
		table_series_row(table, series);
		table_count_cell(table, series, "migrations");
		table_count_cell(table, switches, "involuntary");
		table_count_cell(table, switches, "voluntary");
		if (memory)
			memory_cell(table, json_object_get(series, "memory"));
	}
}

void table_of_stalls(const json_t *result, struct table *table)
{
	bool periodic = false;

	for_each_member(series, result_series(result))
		periodic |= json_object_get(series, "missed_periods") != NULL;
	table_start(table, "Stalls",
		    periodic ? "<series|longer than|a second|time lost|page faults|missed periods"
			     : "<series|longer than|a second|time lost|page faults");
	for_each_member(series, result_series(result)) {
		if (!json_is_number(json_object_get(series, "lost_share")))
			continue;
		table_series_row(table, series);
		table_time_cell(table, series, "threshold_ns");
		table_cell(table, "%s", FIGURE_TEXT(json_get_number(series, "stalls_per_s")));
		table_cell(table, "%s%%", FIGURE_TEXT(100 * json_get_number(series, "lost_share")));
		table_count_cell(table, series, "page_faults");
		if (periodic)
			table_count_cell(table, series, "missed_periods");
	}
}

void table_culprit_cells(struct table *table, const json_t *culprit)
{
	const char *cause = json_get_text(culprit, "cause");
	const char *name = json_get_text(culprit, "name");
	const char *function = json_get_text(culprit, "function");

	table_cell(table, "%s", cause);
	if (*function && cause_rows[cause_named(cause)].is_task)
		table_cell(table, "%s %s", name, function);
	else
		table_cell(table, "%s", name);
}

struct ranked {
	struct entry {
		const json_t *series, *item;
		double key;
	} * items;
	size_t count;
};

static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->key, ((const struct entry *)left)->key);
}

/* The top items of one list, across all series. */
static struct ranked rank(const json_t *result, const char *list, const char *key, size_t most)
{
	struct ranked ranked = {0};

	for_each_member(series, result_series(result))
		for_each_member(item, json_object_get(series, list))
			*LIST_ADD(&ranked) = (struct entry){
				series, item, json_number_value(json_object_get(item, key))};
	LIST_SORT(&ranked, largest_first);
	ranked.count = MIN(ranked.count, most);
	return ranked;
}

void table_of_worst_stalls(const json_t *result, struct table *table)
{
	struct ranked worst = rank(result, "stalls", "length_ns", WORST_STALLS_SHOWN);
	bool explained = worst.count && *json_get_text(worst.items[0].item, "cause");

	table_start(table, "Worst stalls",
		    explained ? "<series|at|length|<cause|<name" : "<series|at|length");
	for_each_item(entry, &worst) {
		table_series_row(table, entry->series);
		if (json_is_number(json_object_get(entry->item, "at_ns")))
			table_cell(table, "%s", moment_time(entry->item).text);
		else
			table_cell(table, "sample %s",
				   COUNT_TEXT(json_get_number(entry->item, "sample")));
		table_time_cell(table, entry->item, "length_ns");
		if (explained)
			table_culprit_cells(table, entry->item);
	}
	free(worst.items);
}

void table_of_causes(const json_t *result, struct table *table)
{
	struct ranked causes = rank(result, "causes", "lost_ns", CAUSES_SHOWN);
	auto_strings struct strings remedies = {0};

	table_start(table, "Causes in each series, by time lost",
		    "<series|<cause|<name|stalls|time lost|worst");
	for_each_item(entry, &causes) {
		size_t known = remedies.count;

		table_series_row(table, entry->series);
		table_culprit_cells(table, entry->item);
		table_count_cell(table, entry->item, "stalls");
		table_time_cell(table, entry->item, "lost_ns");
		table_time_cell(table, entry->item, "worst_ns");
		if (!*json_get_text(entry->item, "remedy"))
			continue;
		strings_add(&remedies, "%s", json_get_text(entry->item, "remedy"));
		table_remark(table,
			     remedies.count > known ? remedies.items[known] : "Remedy as above.");
	}
	free(causes.items);
}

static char *list_counts(json_t *rows)
{
	auto_strings struct strings parts = {0};

	for_each_member(row, rows)
		if (row_index < COUNTS_SHOWN)
			strings_add(&parts, "%s %s", json_get_text(row, "name"),
				    COUNT_TEXT(json_get_number(row, "count")));
	if (json_array_size(rows) > COUNTS_SHOWN)
		strings_add(&parts, "%zu more", json_array_size(rows) - COUNTS_SHOWN);
	if (!parts.count)
		strings_add(&parts, "%s", json_is_array(rows) ? "none" : "unavailable");
	return strings_join(&parts, ", ");
}

void table_of_activity(const json_t *result, struct table *table)
{
	table_start_facts(table, "What else the CPU did");
	for_each_member(series, result_series(result)) {
		const json_t *activity = json_object_get(series, "activity");

		if (!activity)
			continue;
		auto_free char *interrupts = list_counts(json_object_get(activity, "interrupts"));
		auto_free char *softirqs = list_counts(json_object_get(activity, "softirqs"));

		table_series_row(table, series);
		table_cell(table, "Interrupts: %s. Softirqs: %s. Steal time: %s.", interrupts,
			   softirqs, DURATION_TEXT(json_get_number(activity, "steal_ns")));
	}
}

void table_of_limits(const json_t *result, struct table *table)
{
	table_start(table, "Limits", "<series|<statistic|value|limit|<state");
	for_each_member(check, json_object_get(result, "limits")) {
		table_row(table, json_get_text(check, "series"));
		table_cell(table, "%s", json_get_text(check, "statistic"));
		table_time_cell(table, check, "value_ns");
		table_time_cell(table, check, "limit_ns");
		table_cell(table, "%s", json_get_text(check, "state"));
	}
}

static void names_cell(struct table *table, json_t *array)
{
	auto_strings struct strings names = {0};

	for_each_member(name, array)
		*LIST_ADD(&names) = must_copy(json_string_value(name) ?: "");
	auto_free char *list = strings_join(&names, ", ");

	table_cell(table, "%s", list);
}

/* A setting or a fact of the machine; its key tells its unit. */
static void value_cell(struct table *table, const char *key, json_t *value)
{
	const char *suffix = strrchr(key, '_') ?: key;

	if (json_is_string(value)) {
		table_cell(table, "%s", json_string_value(value));
	} else if (json_is_string(json_array_get(value, 0))) {
		names_cell(table, value);
	} else if (json_is_array(value)) {
		auto_cpus cpus_t *cpus = json_to_cpus(value);

		table_cell(table, "%s", CPUS_TEXT(cpus));
	} else if (json_is_boolean(value)) {
		table_cell(table, "%s", json_is_true(value) ? "yes" : "no");
	} else if (!json_is_number(value)) {
		table_cell(table, "-");
	} else if (same_text(suffix, "_ns")) {
		table_cell(table, "%s", DURATION_TEXT(json_number_value(value)));
	} else if (same_text(suffix, "bytes")) {
		table_cell(table, "%s", SIZE_TEXT(json_number_value(value)));
	} else {
		table_cell(table, "%s", COUNT_TEXT(json_number_value(value)));
	}
}

static void key_row(struct table *table, const char *key)
{
	auto_free char *name = must_copy(key);
	char *suffix = strrchr(name, '_');

	if (same_text(suffix, "_ns"))
		*suffix = '\0';
	table_row(table, name);
}

void table_of_differences(const json_t *result, struct table *table)
{
	bool several = json_array_size(json_object_get(result, "sources")) > 2;

	table_start(table, "What differed",
		    several ? "<what|<before|<after|<in" : "<what|<before|<after");
	for_each_member(difference, json_object_get(result, "differences")) {
		const char *what = json_get_text(difference, "what");

		key_row(table, what);
		value_cell(table, what, json_object_get(difference, "before"));
		value_cell(table, what, json_object_get(difference, "after"));
		if (several)
			table_cell(table, "%s", json_get_text(difference, "file"));
	}
}

static void add_fact(struct table *table, const char *key, json_t *value)
{
	if (!value || json_is_null(value) || same_text(key, "cores"))
		return;
	key_row(table, key);
	value_cell(table, key, value);
}

static void add_facts(struct table *table, json_t *facts)
{
	const char *key;
	json_t *value;

	json_object_foreach(facts, key, value)
		add_fact(table, key, value);
}

void table_of_settings(const json_t *result, struct table *table)
{
	static const char *const keys[] = {"kind", "isolation", "created", "version"};

	table_start_facts(table, "Settings");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		add_fact(table, keys[i], json_object_get(result, keys[i]));
	add_facts(table, json_object_get(result, "settings"));
}

void table_of_machine(const json_t *result, struct table *table)
{
	table_start_facts(table, "Machine");
	add_facts(table, json_object_get(result, "machine"));
}

/* Which tables each kind of result has. */

static const struct listed_table of_measurement[] = {
	{table_of_latency, MAIN}, {table_of_causes, MAIN},     {table_of_scheduling, MAIN},
	{table_of_stalls, MAIN},  {table_of_load, MAIN},       {table_of_worst_stalls, MAIN},
	{table_of_limits, MAIN},  {table_of_activity, DETAIL}, {0},
};

static const struct listed_table of_experiment[] = {
	{table_of_sweep, MAIN},	   {table_of_latency, MAIN},	 {table_of_scheduling, MAIN},
	{table_of_cost, MAIN},	   {table_of_load, MAIN},	 {table_of_trials, MAIN},
	{table_of_limits, MAIN},   {table_of_intervals, DETAIL}, {table_of_recovery, DETAIL},
	{table_of_stalls, DETAIL}, {table_of_activity, DETAIL},	 {0},
};

static const struct listed_table of_files[] = {
	{table_of_metrics, MAIN},     {table_of_latency, MAIN},	   {table_of_intervals, MAIN},
	{table_of_differences, MAIN}, {table_of_limits, MAIN},	   {table_of_scheduling, MAIN},
	{table_of_changes, DETAIL},   {table_of_load, DETAIL},	   {table_of_stalls, DETAIL},
	{table_of_causes, DETAIL},    {table_of_activity, DETAIL}, {0},
};

static const struct listed_table of_commands[] = {
	{table_of_kind, MAIN},	 {table_of_metrics, MAIN}, {table_of_commands, MAIN},
	{table_of_limits, MAIN}, {table_of_latency, MAIN}, {0},
};

static const struct listed_table of_trial[] = {
	{table_of_kind, MAIN},
	{table_of_causes, MAIN},
	{table_of_limits, MAIN},
	{table_of_latency, DETAIL},
	{0},
};

static const struct listed_table of_tunes[] = {
	{table_of_tunes, MAIN},
	{table_of_limits, MAIN},
	{table_of_latency, DETAIL},
	{0},
};

static const struct listed_table of_threads[] = {
	{table_of_spikes, MAIN},
	{table_of_freezes, MAIN},
	{table_of_program_causes, MAIN},
	{table_of_quotas, MAIN},
	{table_of_time, MAIN},
	{table_of_latency, MAIN},
	{table_of_intervals, MAIN},
	{table_of_limits, MAIN},
	{table_of_thread_counts, MAIN},
	{table_of_worst_stalls, DETAIL},
	{table_of_changes, DETAIL},
	{table_of_differences, DETAIL},
	{0},
};

static const struct listed_table of_log[] = {
	{table_of_freezes, MAIN}, {table_of_worst_stalls, MAIN}, {table_of_program_causes, MAIN},
	{table_of_limits, MAIN},  {table_of_latest, MAIN},	 {0},
};

static const struct {
	table_builder *own; /* or NULL. No other kind has it, and every format puts it first. */
	const struct listed_table *text;
} table_sets[] = {
	[TABLES_OF_MEASUREMENT] = {.text = of_measurement},
	[TABLES_OF_FILES] = {.text = of_files},
	[TABLES_OF_THREADS] = {.text = of_threads},
	[TABLES_OF_LOG] = {.text = of_log},
	[TABLES_OF_EXPERIMENT] = {.text = of_experiment},
	[TABLES_OF_COMMANDS] = {.own = table_of_command_ratios, .text = of_commands},
	[TABLES_OF_TRIAL] = {.own = table_of_adoption, .text = of_trial},
	[TABLES_OF_TUNES] = {.text = of_tunes},
};

/* Threads and changes can be in a result of any kind, such as a report, and bring their tables. */
static enum tables tables_of(const json_t *result)
{
	enum tables tables = kind_of(result).tables;

	if (series_is_thread(json_array_get(result_series(result), 0)))
		return TABLES_OF_THREADS;
	if (result_is_log(result))
		return TABLES_OF_LOG;
	if (tables == TABLES_OF_MEASUREMENT && json_object_get(result, "changes"))
		return TABLES_OF_FILES;
	return tables;
}

const struct listed_table *text_tables_of(const json_t *result)
{
	return table_sets[tables_of(result)].text;
}

void table_of_kind(const json_t *result, struct table *table)
{
	table_builder *build = table_sets[kind_of(result).tables].own;

	if (build)
		build(result, table);
}
