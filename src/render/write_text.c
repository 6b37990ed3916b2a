#include "base/alloc.h"
#include "base/text.h"
#include "render/formats.h"
#include "render/tables.h"
#include "render/terminal.h"
#include "result/percentile.h"
#include "result/verdict.h"

#include <math.h>

#define MOST_HISTOGRAMS 4
#define MOST_THREADS 6
#define MOST_BARS 8
#define BAR_COLUMNS 30
#define BINS 64 /* powers of two */

static void print_table(const json_t *result, table_builder *build, FILE *out)
{
	auto_table struct table table = {0};

	build(result, &table);
	if (terminal_table(out, &table))
		fputc('\n', out);
}

static void add_bar(struct table *table, const char *range, double count, double most)
{
	/* On a linear scale the tail, which is the point, would vanish. */
	int length = count > 0 ? 1 + (int)((BAR_COLUMNS - 1) * log(count + 1) / log(most + 1)) : 0;

	table_row(table, range);
	table_cell(table, "%s", COUNT_TEXT(count));
	if (length > 0)
		table_cell(table, "%.*s", length, "########################################");
}

static void add_bound_bar(struct table *table, const struct bucket *bucket, double total)
{
	if (bucket->count > 0)
		add_bar(table,
			format_reading((struct reading){bucket->kind, bucket->low, bucket->high})
				.text,
			bucket->count, total);
}

static void print_histogram(const json_t *series, FILE *out)
{
	auto_free char *label = series_label(series);
	auto_free char *title = must_format("Histogram of %s (bars are logarithmic)", label);
	double counts[2 * BINS] = {0}, total = series_histogram_total(series);
	struct bucket bucket, below, above = {0};
	auto_table struct table table;
	int first = BINS, last = -1;

	series_bucket(series, 0, &below);
	for (size_t i = 1; series_bucket(series, i, &bucket); i++) {
		int bin = MIN(ilogb(fmax(bucket.low, 1)), BINS - 1);

		if (bucket.kind == READING_AT_LEAST) {
			above = bucket;
			continue;
		}
		counts[bin] += bucket.count;
		first = MIN(first, bin);
		last = MAX(last, bin);
	}
	table_start(&table, title, "from|samples|<");
	add_bound_bar(&table, &below, total);
	for (int bin = first, step = (last - first) / MOST_BARS + 1; bin <= last; bin += step) {
		double from = fmax(bin ? ldexp(1, bin) : 0, below.high), count = 0;

		for (int part = 0; part < step; part++)
			count += counts[bin + part];
		add_bar(&table, DURATION_TEXT(fmax(from, series_reading(series, "min").low)), count,
			total);
	}
	add_bound_bar(&table, &above, total);
	if (terminal_table(out, &table))
		fputc('\n', out);
}

static void print_measurement(const json_t *result, FILE *out)
{
	static table_builder *const details[] = {
		table_of_scheduling, table_of_load,    table_of_stalls,	   table_of_causes,
		table_of_activity,   table_of_trials,  table_of_cost,	   table_of_recovery,
		table_of_sweep,	     table_of_changes, table_of_intervals, table_of_differences,
		table_of_limits};
	bool experiment = result_is(result, "migrate") || result_is(result, "placement");
	bool in_depth = !experiment && !result_is(result, "report");

	print_table(result, table_of_latency, out);
	for_each_member(series, result_series(result))
		if (!result_is(result, "migrate") &&
		    json_array_size(result_series(result)) <= MOST_HISTOGRAMS)
			print_histogram(series, out);
	if (in_depth)
		print_table(result, table_of_worst_stalls, out);
	for (size_t i = 0; i < COUNT_OF(details); i++)
		print_table(result, details[i], out);
}

static void print_contest(const json_t *result, FILE *out)
{
	static table_builder *const tables[] = {table_of_latency, table_of_commands,
						table_of_command_ratios, table_of_tunes,
						table_of_limits};

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		print_table(result, tables[i], out);
}

/* The same result with only the first threads of each file, which are the most hindered. */
static json_t *with_few_threads(const json_t *result)
{
	json_t *shorter = must(json_copy((json_t *)result));
	json_t *few = json_array();
	const char *source = "";
	size_t rank = 0;

	for_each_member(series, result_series(result)) {
		if (!same_text(json_get_text(series, "source"), source))
			rank = 0;
		source = json_get_text(series, "source");
		bool has_run = json_get_number(json_object_get(series, "time_ns"), "running") != 0;

		if (rank++ < (has_run ? MOST_THREADS : 1))
			json_array_append(few, series);
	}
	json_put(shorter, "series", few);
	return shorter;
}

static void print_threads(const json_t *result, FILE *out)
{
	static table_builder *const tables[] = {
		table_of_time,		 table_of_latency,	table_of_thread_counts,
		table_of_quotas,	 table_of_worst_stalls, table_of_spikes,
		table_of_program_causes, table_of_changes,	table_of_intervals,
		table_of_differences,	 table_of_limits};
	auto_json *shorter = with_few_threads(result);
	size_t left_out =
		json_array_size(result_series(result)) - json_array_size(result_series(shorter));

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		print_table(tables[i] == table_of_worst_stalls ? result : shorter, tables[i], out);
	if (left_out)
		fprintf(out, "%zu more thread%s, idle or less hindered: see the JSON or HTML.\n\n",
			left_out, PLURAL(left_out));
}

static void print_advice(const json_t *result, FILE *out)
{
	for_each_member(advice, json_object_get(result, "advice")) {
		auto_free char *number = must_format("%zu. ", advice_index + 1);
		auto_free char *command = must(text_printable(json_get_text(advice, "command")));
		auto_free char *text = must_format(
			"%s went to %s. %s", DURATION_TEXT(json_get_number(advice, "lost_ns")),
			json_get_text(advice, "fault"), json_get_text(advice, "remedy"));

		if (!advice_index) {
			fputc('\n', out);
			terminal_emphasise(out, EMPHASIS_STRONG, "What to do, worst first");
		}
		terminal_paragraph(out, number, text);
		if (*command) /* on one line however long, to be pasted */
			fprintf(out, "   %s\n", command);
	}
}

static void cut_ending(char *verdict, const char *pasted)
{
	auto_free char *ending = must_format(": %s", pasted);

	if (ends_with(verdict, ending))
		memcpy(verdict + strlen(verdict) - strlen(ending), ".", sizeof("."));
}

static void print_verdict(const json_t *result, FILE *out)
{
	auto_free char *verdict = must_copy(json_get_text(result, "verdict"));
	auto_free char *tune_line = must(text_printable(json_get_text(result, "tune_line")));

	/* Wrapped, a command or a line of a spec could not be pasted. It follows whole. */
	for_each_member(advice, json_object_get(result, "advice"))
		cut_ending(verdict, json_get_text(advice, "command"));
	cut_ending(verdict, tune_line);
	terminal_emphasise(out, result_is_bad(result) ? EMPHASIS_BAD : EMPHASIS_STRONG, verdict);
	if (*tune_line)
		fprintf(out, "%s\n", tune_line);
}

static void print_heading(const json_t *result, FILE *out)
{
	const char *isolation = json_get_text(result, "isolation");
	const char *clock = json_get_text(json_object_get(result, "settings"), "clock");
	auto_free char *heading = must_format("quietcore %s%s%s%s%s", json_get_text(result, "kind"),
					      *isolation ? ", isolation: " : "", isolation,
					      *clock ? ", clock: " : "", clock);

	terminal_paragraph(out, "", heading);
	fputc('\n', out);
}

void write_text(const json_t *result, FILE *out)
{
	print_heading(result, out);
	if (series_is_thread(json_array_get(result_series(result), 0)))
		print_threads(result, out);
	else if (result_is(result, "compare") || result_is(result, "tune"))
		print_contest(result, out);
	else
		print_measurement(result, out);
	for_each_member(note, json_object_get(result, "notes"))
		terminal_paragraph(out, "Note: ", json_string_value(note) ?: "");
	if (json_array_size(json_object_get(result, "notes")))
		fputc('\n', out);
	print_verdict(result, out);
	print_advice(result, out);
}
