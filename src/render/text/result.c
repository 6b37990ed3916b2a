/* The text of a result: its verdict, its tables, and what to do. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "render/formats.h"
#include "render/short_names.h"
#include "render/tables.h"
#include "render/text/show.h"
#include "result/kind.h"
#include "result/label.h"
#include "result/missed.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

/* A series' histogram, as a table with a bar in each row. */

#define MOST_BARS 8
#define LONGEST_BAR "##############################"
#define BINS 64 /* powers of two */

struct bins {
	double counts[2 * BINS]; /* the last bar may reach past the last bin */
	int first, last;
	struct bucket below, above; /* samples that were only counted */
};

static void fill_bins(const json_t *series, struct bins *bins)
{
	struct bucket bucket;

	*bins = (struct bins){.first = BINS, .last = -1};
	series_bucket(series, 0, &bins->below);
	for (size_t i = 1; series_bucket(series, i, &bucket); i++) {
		int bin = MIN(ilogb(fmax(bucket.low, 1)), BINS - 1);

		if (bucket.kind == READING_AT_LEAST) {
			bins->above = bucket;
			continue;
		}
		bins->counts[bin] += bucket.count;
		bins->first = MIN(bins->first, bin);
		bins->last = MAX(bins->last, bin);
	}
}

static void add_bar(struct table *table, const char *range, double count, double total)
{
	table_row(table, range);
	table_cell(table, "%s", COUNT_TEXT(count));
	if (!(count > 0))
		return;
	/* On a linear scale the tail, which is the point, would vanish. */
	double share = log(count + 1) / log(total + 1);
	int length = 1 + (int)(share * (double)(strlen(LONGEST_BAR) - 1));

	table_cell(table, "%.*s", length, LONGEST_BAR);
}

static void add_bound_bar(struct table *table, const struct bucket *bucket, double total)
{
	struct reading bound = {bucket->kind, bucket->low, bucket->high};

	if (bucket->count > 0)
		add_bar(table, format_reading(bound).text, bucket->count, total);
}

static void add_bars(struct table *table, const json_t *series)
{
	double total = series_histogram_total(series);
	struct bins bins;

	fill_bins(series, &bins);
	double lowest = fmax(bins.below.high, series_reading(series, "min").low);
	int step = (bins.last - bins.first) / MOST_BARS + 1;

	add_bound_bar(table, &bins.below, total);
	for (int bin = bins.first; bin <= bins.last; bin += step) {
		double from = bin ? ldexp(1, bin) : 0;
		double count = 0;

		for (int part = 0; part < step; part++)
			count += bins.counts[bin + part];
		add_bar(table, DURATION_TEXT(fmax(from, lowest)), count, total);
	}
	add_bound_bar(table, &bins.above, total);
}

static void show_histogram(struct screen *screen, const json_t *result, const json_t *series)
{
	auto_json *judged = series_as_judged(result, series);
	auto_free char *label = series_label(series);
	auto_free char *title = must_format("Histogram of %s%s (bars are logarithmic)", label,
					    judged_remark(judged).text);
	auto_table struct table table;

	table_start(&table, title, "from|samples|<");
	add_bars(&table, judged);
	screen_table(screen, &table);
}

/* The tables: the main ones, or with --verbose all. */

#define MOST_HISTOGRAMS 4
#define MOST_THREADS_IN_BRIEF 4

static void show_listed(struct screen *screen, const json_t *result, struct series_names *names)
{
	for (const struct listed_table *listed = text_tables_of(result); listed->build; listed++) {
		auto_table struct table table = {0};

		if (listed->rank == DETAIL && !screen->verbose)
			continue;
		listed->build(result, &table);
		table.names = names;
		screen_table(screen, &table);
	}
}

/* The first threads of each file, which are the most hindered. */
static json_t *few_threads_of(const json_t *result)
{
	json_t *few = json_array();
	const char *source = "";
	size_t rank = 0;

	for_each_member(series, result_series(result)) {
		if (!same_text(json_get_text(series, "source"), source))
			rank = 0;
		source = json_get_text(series, "source");
		bool has_run = json_get_number(json_object_get(series, "time_ns"), "running") != 0;
		size_t most = has_run ? MOST_THREADS_IN_BRIEF : 1;

		if (rank < most)
			json_array_append(few, series);
		rank++;
	}
	return few;
}

static void show_few_threads(struct screen *screen, const json_t *result,
			     struct series_names *names)
{
	auto_json *shorter = must(json_copy((json_t *)result));

	json_put(shorter, "series", few_threads_of(result));
	size_t left_out =
		json_array_size(result_series(result)) - json_array_size(result_series(shorter));

	if (left_out)
		screen_say(screen, "--verbose adds %zu more thread%s, idle or less hindered.",
			   left_out, PLURAL(left_out));
	show_listed(screen, shorter, names);
}

static void show_tables(struct screen *screen, const json_t *saved)
{
	auto_json *result = result_with_bounded_labels(saved);
	auto_series_names struct series_names names = series_names_of(result);
	json_t *all = result_series(result);
	bool is_of_threads = series_is_thread(json_array_get(all, 0));

	if (is_of_threads && !screen->verbose)
		show_few_threads(screen, result, &names);
	else
		show_listed(screen, result, &names);
	if (!screen->verbose || is_of_threads || kind_of(result).has_trials ||
	    result_is_log(result) || json_array_size(all) > MOST_HISTOGRAMS)
		return;
	for_each_member(series, all)
		show_histogram(screen, result, series);
}

#define MOST_ADVICE_IN_BRIEF 3
#define TUNE_LINE_HEADING "Keep this line:"

static void cut_ending(char *text, const char *ending, const char *replacement)
{
	if (ends_with(text, ending))
		memcpy(text + strlen(text) - strlen(ending), replacement, strlen(replacement) + 1);
}

/* It may end in a command or a line of a spec. Those come last instead, unwrapped. */
static void show_verdict(struct screen *screen, const json_t *result)
{
	auto_free char *verdict = must_copy(json_get_text(result, "verdict"));
	auto_free char *tune_line =
		must_format(" " TUNE_LINE_HEADING " %s", json_get_text(result, "tune_line"));

	cut_ending(verdict, tune_line, "");
	for_each_member(advice, json_object_get(result, "advice")) {
		auto_free char *command =
			must_format(" Try it: %s", json_get_text(advice, "command"));

		cut_ending(verdict, command, "");
	}
	screen_emphasise(screen, result_is_bad(result) ? EMPHASIS_BAD : EMPHASIS_STRONG, verdict);
}

static void show_source(struct screen *screen, const json_t *result)
{
	const char *title = json_get_text(result, "title");
	const char *isolation = json_get_text(result, "isolation");
	const char *clock = json_get_text(json_object_get(result, "settings"), "clock");
	auto_strings struct strings facts = {0};

	if (*title)
		strings_add(&facts, "%s", title);
	strings_add(&facts, "quietcore %s", json_get_text(result, "kind"));
	if (*isolation)
		strings_add(&facts, "isolation: %s", isolation);
	if (*clock)
		strings_add(&facts, "clock: %s", clock);
	auto_free char *list = strings_join(&facts, ", ");

	screen_say(screen, "(%s%s)", list, screen->verbose ? "" : "; --verbose adds details");
}

static void show_notes(struct screen *screen, const json_t *result)
{
	auto_json *shown = json_array();

	for_each_member(note, json_object_get(result, "notes"))
		if (screen->verbose || !note_is_for_the_record(json_string_value(note) ?: ""))
			json_array_append(shown, note);
	if (json_array_size(shown))
		screen_gap(screen);
	screen_list(screen, "Note: ", shown);
}

static void show_advice(struct screen *screen, const json_t *advice, size_t number)
{
	auto_free char *prefix = must_format("%zu. ", number);
	auto_free char *text =
		must_format("%s went to %s. %s", DURATION_TEXT(json_get_number(advice, "lost_ns")),
			    json_get_text(advice, "fault"), json_get_text(advice, "remedy"));

	screen_paragraph(screen, prefix, text);
	if (*json_get_text(advice, "command"))
		screen_unwrapped(screen, "   ", json_get_text(advice, "command"));
}

/* After an experiment that helped. */
static void show_how_to_keep(struct screen *screen, const json_t *result)
{
	json_t *lines = json_object_get(result, "spec_lines");

	if (!json_array_size(lines))
		return;
	screen_gap(screen);
	if (*json_get_text(result, "command")) {
		screen_emphasise(screen, EMPHASIS_STRONG, "To have it:");
		screen_unwrapped(screen, "", json_get_text(result, "command"));
		return;
	}
	screen_emphasise(screen, EMPHASIS_STRONG,
			 "To have it after a reboot, put these lines in a spec file:");
	for_each_member(line, lines)
		screen_unwrapped(screen, "", json_string_value(line) ?: "");
}

static void show_what_to_do(struct screen *screen, const void *result)
{
	json_t *all_advice = json_object_get(result, "advice");

	if (json_array_size(all_advice)) {
		screen_gap(screen);
		screen_emphasise(screen, EMPHASIS_STRONG, "What to do, worst first");
	}
	for_each_member(advice, all_advice) {
		bool is_main = advice_index < MOST_ADVICE_IN_BRIEF;

		if (is_main || screen->verbose || *json_get_text(advice, "command"))
			show_advice(screen, advice, advice_index + 1);
	}
	if (*json_get_text(result, "tune_line")) {
		screen_gap(screen);
		screen_emphasise(screen, EMPHASIS_STRONG, TUNE_LINE_HEADING);
		screen_unwrapped(screen, "", json_get_text(result, "tune_line"));
	}
	show_how_to_keep(screen, result);
}

static void show_findings(struct screen *screen, const void *result)
{
	show_verdict(screen, result);
	show_source(screen, result);
	show_notes(screen, result);
	show_tables(screen, result);
}

void show_result(struct screen *screen, const json_t *result)
{
	screen_with_ending(screen, show_findings, show_what_to_do, result);
}

void write_text(const json_t *result, FILE *out)
{
	struct screen screen = screen_on(out, true);

	show_result(&screen, result);
}
