/* What a comparison found: a row for each ratio, with its interval. It is a forest plot. */
#include "base/alloc.h"
#include "base/text.h"
#include "render/plot/charts.h"
#include "render/plot/plot.h"
#include "render/short_names.h"
#include "result/change.h"
#include "result/kind.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define ROW_HEIGHT 20
#define MOST_METRICS 8
/* Three percentiles of as many series as the other plots show. */
#define MOST_CHANGES 24
/* In columns: three lines on a phone. */
#define LONGEST_ROW_NAME 100
/* The axis reaches at least so far to each side of 1, and no further than this. */
#define LEAST_REACH 1.01
#define MOST_REACH 1e9
/* The share of the axis that is added at each end. */
#define AXIS_MARGIN 0.08

struct rows {
	struct row {
		const char *name;
		const char *statistic; /* or NULL */
		struct ratio ratio;
		bool is_judged; /* the verdict and --max-change go by it */
		size_t place;
	} * items;
	size_t count;
	size_t kept, left_out; /* of those that were too many */
};

static void rows_free(struct rows *rows)
{
	free(rows->items);
}

static bool has_an_end(struct ratio ratio)
{
	return !isnan(ratio.low) || !isnan(ratio.high);
}

static void add_row(struct rows *rows, struct row row)
{
	row.place = rows->count;
	if (has_an_end(row.ratio) || !isnan(row.ratio.estimate))
		*LIST_ADD(rows) = row;
}

/* By the rise that is sure, and then by the one that was seen. fmax ranks what is unknown last. */
static int worst_first(const void *left_item, const void *right_item)
{
	const struct row *left = left_item;
	const struct row *right = right_item;
	int by_low = COMPARE(fmax(right->ratio.low, 0), fmax(left->ratio.low, 0));
	int by_estimate = COMPARE(fmax(right->ratio.estimate, 0), fmax(left->ratio.estimate, 0));

	if (by_low)
		return by_low;
	return by_estimate ?: COMPARE(left->place, right->place);
}

static int by_place(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->place, ((const struct row *)right)->place);
}

static void keep_worst(struct rows *rows, size_t most)
{
	LIST_SORT(rows, worst_first);
	rows->kept = MIN(rows->count, most);
	rows->left_out = rows->count - rows->kept;
	rows->count = rows->kept;
}

static void add_figure(struct rows *rows, const char *name, const json_t *ratio, bool is_judged)
{
	add_row(rows, (struct row){.name = name,
				   .ratio = ratio_from_json(ratio),
				   .is_judged = is_judged});
}

static void add_commands(struct rows *rows, const json_t *result)
{
	json_t *metrics = json_object_get(result, "metric_ratios");

	for_each_member(metric, metrics)
		add_figure(rows, json_get_text(metric, "name"), metric, true);
	keep_worst(rows, MOST_METRICS);
	add_figure(rows, "wall time", json_object_get(result, metrics ? "wall_ratio" : "ratio"),
		   !metrics);
	add_figure(rows, "CPU time", json_object_get(result, "cpu_ratio"), false);
	add_figure(rows, "peak memory", json_object_get(result, "memory_ratio"), false);
}

/* The rows point into the result. */
static void add_trial(struct rows *rows, const json_t *result)
{
	auto_json *figures = trial_figures(result);

	for_each_member(figure, figures)
		if (figure_index < MOST_CHANGES)
			add_figure(rows, json_get_text(figure, "name"),
				   json_object_get(figure, "ratio"), false);
}

static void add_changes(struct rows *rows, const json_t *result)
{
	for_each_member(change, json_object_get(result, "changes")) {
		for (const struct statistic *each = percentile_statistics; each->name; each++) {
			struct row row = {.name = json_get_text(change, "after"),
					  .statistic = each->name,
					  .ratio = change_ratio(change, each->name),
					  .is_judged = true};

			if (has_an_end(row.ratio))
				add_row(rows, row);
		}
	}
	keep_worst(rows, MOST_CHANGES);
	LIST_SORT(rows, by_place);
}

static void widen(struct axis *axis, double ratio)
{
	if (!(ratio > 0))
		return;
	axis->min = fmax(fmin(axis->min, ratio), 1 / MOST_REACH);
	axis->max = fmin(fmax(axis->max, ratio), MOST_REACH);
}

/* Logarithmic, so that half and double lie equally far from 1. */
static struct axis ratio_axis(const struct rows *rows, double allowed)
{
	struct axis axis = {.scale = AXIS_LOG, .min = 1 / LEAST_REACH, .max = LEAST_REACH};

	widen(&axis, allowed);
	for_each_item(row, rows) {
		widen(&axis, row->ratio.estimate);
		widen(&axis, row->ratio.low);
		widen(&axis, row->ratio.high);
	}
	double margin = pow(axis.max / axis.min, AXIS_MARGIN);

	axis.min /= margin;
	axis.max *= margin;
	return axis;
}

static char *describe(struct ratio ratio)
{
	auto_free char *interval = NULL;

	if (!has_an_end(ratio))
		interval = must_copy("no interval");
	else if (isnan(ratio.high))
		interval = must_format("at least %s", format_ratio(ratio.low).text);
	else if (isnan(ratio.low))
		interval = must_format("at most %s", format_ratio(ratio.high).text);
	else
		interval = must_format("%s to %s", format_ratio(ratio.low).text,
				       format_ratio(ratio.high).text);
	if (isnan(ratio.estimate))
		return TAKE(interval);
	return must_format("%sx (%s)", format_ratio(ratio.estimate).text, interval);
}

static void draw_row(struct plot *plot, const struct row *row, const char *name, double allowed)
{
	auto_free char *heading =
		row->statistic ? must_format("%s of %s", row->statistic, name) : must_copy(name);
	auto_free char *figures = describe(row->ratio);

	canvas_heading(plot->canvas, heading, TEXT_PLAIN, figures);
	plot_strip(plot);
	plot_upright(plot, COLOUR_OF_REFERENCE, 1);
	if (row->is_judged && !isnan(allowed))
		plot_upright(plot, COLOUR_OF_OTHERS, allowed);
	plot_interval(plot, row->ratio.estimate, row->ratio.low, row->ratio.high);
}

static void draw_rows(struct canvas *canvas, const struct rows *rows, double allowed,
		      const char *title)
{
	struct plot plot = {.canvas = canvas, .height = ROW_HEIGHT, .x = ratio_axis(rows, allowed)};
	auto_strings struct strings names = {0};

	for_each_item(row, rows)
		*LIST_ADD(&names) = must(text_printable(row->name));
	auto_json *short_forms = short_names(&names, LONGEST_ROW_NAME);

	for (size_t i = 0; i < names.count; i++) {
		if (i + 1 == names.count) {
			plot.x.format = format_round_ratio;
			plot.x.title = title;
		}
		draw_row(&plot, &rows->items[i], short_name(short_forms, names.items[i]), allowed);
	}
}

static bool draw_ratios(struct canvas *canvas, const struct palette *palette, const json_t *result)
{
	static const char *const titles[] = {
		[RATIOS_OF_CHANGES] = "after over before, with 95% intervals",
		[RATIOS_OF_PAIRS] = "B over A, with 95% intervals",
		[RATIOS_OF_TRIAL] = "isolated over free, with 95% intervals",
		[RATIOS_UNPLOTTED] = NULL,
	};
	double limit = json_get_number(json_object_get(result, "max_change"), "limit");
	enum ratios ratios = kind_of(result).ratios;
	bool is_paired = ratios == RATIOS_OF_PAIRS;
	CLEANUP(rows_free) struct rows rows = {0};

	(void)palette;
	if (is_paired)
		add_commands(&rows, result);
	else if (ratios == RATIOS_OF_TRIAL)
		add_trial(&rows, result);
	else if (ratios == RATIOS_OF_CHANGES)
		add_changes(&rows, result);
	if (!rows.count)
		return false;
	canvas_legend_line(canvas, COLOUR_OF_REFERENCE, "no difference");
	if (!isnan(limit)) {
		auto_free char *text = must_format("allowed: %+g%%", 100 * limit);

		canvas_legend_line(canvas, COLOUR_OF_OTHERS, text);
	}
	canvas->height += CANVAS_MARGIN;
	draw_rows(canvas, &rows, 1 + limit, titles[ratios]);
	if (rows.left_out) {
		auto_free char *text = must_format("Plotted are the worst %zu of %s %s.", rows.kept,
						   COUNT_TEXT(rows.kept + rows.left_out),
						   is_paired ? "metrics" : "figures");

		canvas_paragraph(canvas, text, TEXT_PLAIN);
	}
	return true;
}

const struct chart chart_ratios = {
	"How much changed",
	"A dot is the ratio, and its bar the 95% interval; an arrow is an end that the data leave "
	"open. A change is sure if its bar does not cross the dotted line. The axis is "
	"logarithmic.",
	draw_ratios};
