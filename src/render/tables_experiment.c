/* The tables of experiments, and of comparisons between commands or files. */
#include "base/alloc.h"
#include "measure/counters.h"
#include "render/tables.h"
#include "result/change.h"
#include "result/kind.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define RECOVERY_PASSES_SHOWN 6

static void cpus_cell(struct table *table, const json_t *series, const char *key)
{
	auto_cpus cpus_t *cpus = json_to_cpus(json_object_get(series, key));

	table_cell(table, "%s", CPUS_TEXT(cpus));
}

void table_of_load(const json_t *result, struct table *table)
{
	table_start(table, "The load", "<series|<worker on|<load on|CPUs busy|runs|time of a run");
	for_each_member(series, result_series(result)) {
		const json_t *load = json_object_get(series, "load");

		if (!json_is_number(json_object_get(load, "busy_cpus")))
			continue;
		table_series_row(table, series);
		cpus_cell(table, series, "worker_cpus");
		cpus_cell(table, series, "load_cpus");
		table_cell(table, "%.2f", json_get_number(load, "busy_cpus"));
		table_count_cell(table, load, "runs");
		table_time_cell(table, load, "run_ns");
	}
}

static void counter_cell(struct table *table, enum counter_kind kind, const json_t *counter)
{
	const char *state = json_get_text(counter, "state");
	double value = json_get_number(counter, "value");

	if (isnan(value))
		table_cell(table, "unavailable (%s)", state);
	else
		table_cell(table, "%s%s",
			   kind == COUNTER_TASK_CLOCK ? DURATION_TEXT(value) : COUNT_TEXT(value),
			   same_text(state, counter_state_name(COUNTER_SCALED)) ? " (scaled)" : "");
}

void table_of_trials(const json_t *result, struct table *table)
{
	json_t *all = result_series(result);

	if (!kind_of(result).has_trials || json_array_size(all) > 2)
		return;
	if (!*json_get_text(json_array_get(all, 0), "checksum"))
		return;
	table_start(table, "One trial", "<");
	for_each_member(series, all)
		table_cell(table, "%s", json_get_text(series, "name"));
	table_row(table, "checksum");
	for_each_member(series, all)
		table_cell(table, "%s", json_get_text(series, "checksum"));
	for (enum counter_kind kind = 0; kind < COUNTER_KINDS; kind++) {
		table_row(table, counter_name(kind));
		for_each_member(series, all)
			counter_cell(table, kind,
				     json_object_get(json_object_get(series, "counters"),
						     counter_name(kind)));
	}
}

void table_of_cost(const json_t *result, struct table *table)
{
	const json_t *cost = json_object_get(result, "cost");
	double refill = json_get_number(cost, "refill_ns");

	if (!cost)
		return;
	table_start_facts(table, "The cost of one migration");
	table_row(table, "the move itself");
	table_time_cell(table, cost, "move_ns");
	table_row(table, "cache refill");
	table_cell(table, "%s", refill <= 0 ? "too small to measure" : DURATION_TEXT(refill));
	table_row(table, "a warm pass");
	table_time_cell(table, cost, "warm_pass_ns");
}

void table_of_recovery(const json_t *result, struct table *table)
{
	const json_t *cost = json_object_get(result, "cost");

	table_start(table, "Recovery", "pass after the move|time|over a warm pass");
	for_each_member(pass, json_object_get(cost, "recovery_ns")) {
		if (pass_index >= RECOVERY_PASSES_SHOWN)
			break;
		table_row(table, COUNT_TEXT(pass_index + 1));
		table_cell(table, "%s", DURATION_TEXT(json_number_or_nan(pass)));
		table_cell(table, "%.2fx",
			   json_number_or_nan(pass) / json_get_number(cost, "warm_pass_ns"));
	}
}

void table_of_sweep(const json_t *result, struct table *table)
{
	table_start(table, "The first pass after a move, against a pinned thread's",
		    "<pair|size|pinned|ratio|95% interval|move|<pays");
	for_each_member(point, json_object_get(result, "sweep")) {
		const json_t *ratio = json_object_get(point, "ratio");
		double move = json_get_number(point, "move_ns");

		table_row(table, json_get_text(point, "pair"));
		table_cell(table, "%s", SIZE_TEXT(json_get_number(point, "bytes")));
		table_time_cell(table, point, "warm_pass_ns");
		table_cell(table, "%.2fx", json_get_number(ratio, "estimate"));
		table_cell(table, "%.2f to %.2f", json_get_number(ratio, "low"),
			   json_get_number(ratio, "high"));
		table_cell(table, "%s", isnan(move) ? "-" : DURATION_TEXT(move));
		table_cell(table, "%s", sweep_point_pays(point) ? "yes" : "no");
	}
}

/* Comparisons: of files, of commands and of tunes. */

static struct short_text format_change(double ratio)
{
	struct short_text text = {"unknown"};

	if (!isnan(ratio))
		snprintf(text.text, sizeof(text.text), "%+.*f%%", ratio < 10 ? 1 : 0,
			 (ratio - 1) * 100);
	return text;
}

/* Two cells: the change, and its interval. */
static void ratio_cells(struct table *table, struct ratio ratio)
{
	table_cell(table, "%s", format_change(ratio.estimate).text);
	if (isnan(ratio.low) && isnan(ratio.high))
		table_cell(table, "none");
	else if (isnan(ratio.high))
		table_cell(table, "at least %s", format_change(ratio.low).text);
	else if (isnan(ratio.low))
		table_cell(table, "at most %s", format_change(ratio.high).text);
	else
		table_cell(table, "%s to %s", format_change(ratio.low).text,
			   format_change(ratio.high).text);
}

void table_of_changes(const json_t *result, struct table *table)
{
	const char *title = "Change from the first, as seen";

	if (kind_of(result).ratios == RATIOS_UNPLOTTED)
		return;
	table_start(table, title, "<series|min|p50|p99|p99.9|max");
	for_each_member(change, json_object_get(result, "changes")) {
		const json_t *ratios = json_object_get(change, "ratio");

		table_row(table, json_get_text(change, "after"));
		for (size_t i = 0; i < COUNT_OF(summary_statistics); i++)
			table_cell(
				table, "%s",
				format_change(json_get_number(ratios, summary_statistics[i])).text);
	}
}

void table_of_intervals(const json_t *result, struct table *table)
{
	table_start(table, "Which changes are sure",
		    "<series|<figure|change|95% interval|<verdict");
	for_each_member(change, json_object_get(result, "changes")) {
		if (!json_object_get(change, "intervals"))
			continue;
		for (const struct statistic *each = percentile_statistics; each->name; each++) {
			struct ratio ratio = change_ratio(change, each->name);

			if (!change_is_judged_by(change, each->name) && isnan(ratio.low) &&
			    isnan(ratio.high))
				continue;
			table_row(table, json_get_text(change, "after"));
			table_cell(table, "%s", each->name);
			ratio_cells(table, ratio);
			table_cell(table, "%s", direction_name(ratio_direction(ratio)));
		}
	}
}

static void memory_cell(struct table *table, const json_t *peak)
{
	double bytes = json_get_number(peak, "p50");
	bool is_bound = json_is_true(json_object_get(peak, "is_bound")) && !isnan(bytes);

	table_cell(table, "%s%s", is_bound ? "<=" : "", SIZE_TEXT(bytes));
}

void table_of_commands(const json_t *result, struct table *table)
{
	table_start(table, "The median run",
		    "<command|wall time|CPU time|peak memory|disturbed|migrations");
	for_each_member(series, result_series(result)) {
		if (!json_object_get(series, "disturbed_runs"))
			continue;
		table_series_row(table, series);
		table_cell(table, "%s", READING_TEXT(series, "p50"));
		table_time_cell(table, json_object_get(series, "cpu_ns"), "p50");
		memory_cell(table, json_object_get(series, "peak_memory_bytes"));
		table_count_cell(table, series, "disturbed_runs");
		table_count_cell(table, series, "migrations");
	}
}

static void add_metrics(const json_t *result, struct table *table)
{
	static const char *const statistics[] = {"min", "p50", "max"};

	for_each_member(metric, metrics_of(result)) {
		table_series_row(table, metric);
		table_count_cell(table, metric, "samples");
		for (size_t i = 0; i < COUNT_OF(statistics); i++)
			table_cell(table, "%s",
				   format_amount(series_reading(metric, statistics[i]).high,
						 series_is_timed(metric))
					   .text);
	}
}

void table_of_metrics(const json_t *result, struct table *table)
{
	table_start(table, "What was printed", "<figure|runs|min|median|max");
	add_metrics(result, table);
	for_each_member(source, json_object_get(result, "sources"))
		add_metrics(source, table);
}

static void add_ratio(struct table *table, const char *name, const json_t *ratio)
{
	if (!ratio)
		return;
	table_row(table, name);
	ratio_cells(table, ratio_from_json(ratio));
}

void table_of_command_ratios(const json_t *result, struct table *table)
{
	table_start(table, "From A to B", "<figure|change|95% interval");
	for_each_member(ratio, json_object_get(result, "metric_ratios"))
		add_ratio(table, json_get_text(ratio, "name"), ratio);
	add_ratio(table, "wall time",
		  json_object_get(result, "wall_ratio") ?: json_object_get(result, "ratio"));
	add_ratio(table, "CPU time", json_object_get(result, "cpu_ratio"));
	add_ratio(table, "peak memory", json_object_get(result, "memory_ratio"));
}

static void add_tune(struct table *table, const json_t *tune)
{
	const json_t *ratio = json_object_get(tune, "ratio");

	table_row(table, json_get_text(tune, "name"));
	table_cell(table, "%s", json_get_text(tune, "verdict"));
	if (json_is_object(ratio)) {
		ratio_cells(table, ratio_from_json(ratio));
	} else {
		table_cell(table, "-");
		table_cell(table, "-");
	}
	table_cell(table, "%s", json_get_text(tune, "reason"));
}

void table_of_tunes(const json_t *result, struct table *table)
{
	json_t *tunes = json_object_get(result, "tunes");

	table_start(table, "Each tune against none", "<tune|<verdict|change|95% interval|<why");
	/* Those that were tried come first, as a screen may cut the table short. */
	for_each_member(tune, tunes)
		if (!same_text(json_get_text(tune, "verdict"), "skipped"))
			add_tune(table, tune);
	for_each_member(tune, tunes)
		if (same_text(json_get_text(tune, "verdict"), "skipped"))
			add_tune(table, tune);
}

void table_of_adoption(const json_t *result, struct table *table)
{
	auto_json *figures = trial_figures(result);

	table_start(table, "The medians, and the ratio within a round",
		    trial_is_control(result) ? "<figure|free|free again|ratio|95% interval"
					     : "<figure|free|isolated|ratio|95% interval");
	for_each_member(figure, json_get_number(result, "rounds") > 0 ? figures : NULL) {
		struct ratio ratio = ratio_from_json(json_object_get(figure, "ratio"));
		bool is_rate = ends_with(json_get_text(figure, "unit"), "/s");
		auto_free char *name = must_format(
			"%s%s%s", is_rate ? "" : "probe: ", json_get_text(figure, "name"),
			is_rate ? " a second" : "");

		table_row(table, name);
		table_cell(table, "%s", trial_amount(figure, "free").text);
		table_cell(table, "%s", trial_amount(figure, "isolated").text);
		table_cell(table, "%s", format_ratio(ratio.estimate).text);
		if (isnan(ratio.low) || isnan(ratio.high))
			table_cell(table, "unavailable");
		else
			table_cell(table, "%s to %s", format_ratio(ratio.low).text,
				   format_ratio(ratio.high).text);
	}
}
