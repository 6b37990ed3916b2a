#include "base/alloc.h"
#include "render/formats.h"
#include "render/tables.h"
#include "render/terminal.h"
#include "result/percentile.h"

#include <math.h>

#define MOST_HISTOGRAMS 4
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

void write_text(const json_t *result, FILE *out)
{
	static table_builder *const details[] = {
		table_of_scheduling, table_of_load,    table_of_stalls,	     table_of_causes,
		table_of_activity,   table_of_trials,  table_of_cost,	     table_of_recovery,
		table_of_sweep,	     table_of_changes, table_of_differences, table_of_limits};
	const char *isolation = json_get_text(result, "isolation");
	const char *clock = json_get_text(json_object_get(result, "settings"), "clock");
	bool experiment = result_is(result, "migrate") || result_is(result, "placement");
	bool in_depth = !experiment && !result_is(result, "report");
	auto_free char *heading = must_format("quietcore %s%s%s%s%s", json_get_text(result, "kind"),
					      *isolation ? ", isolation: " : "", isolation,
					      *clock ? ", clock: " : "", clock);

	terminal_paragraph(out, "", heading);
	fputc('\n', out);
	print_table(result, table_of_latency, out);
	for_each_member(series, result_series(result))
		if (!result_is(result, "migrate") &&
		    json_array_size(result_series(result)) <= MOST_HISTOGRAMS)
			print_histogram(series, out);
	if (in_depth)
		print_table(result, table_of_worst_stalls, out);
	for (size_t i = 0; i < COUNT_OF(details); i++)
		print_table(result, details[i], out);
	for_each_member(note, json_object_get(result, "notes"))
		terminal_paragraph(out, "Note: ", json_string_value(note) ?: "");
	if (json_array_size(json_object_get(result, "notes")))
		fputc('\n', out);
	terminal_emphasise(out, result_is_valid(result) ? EMPHASIS_STRONG : EMPHASIS_BAD,
			   json_get_text(result, "verdict"));
}
