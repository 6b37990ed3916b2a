#include "render/charts.h"
#include "render/plot.h"

#include <math.h>

#define HEIGHT 280
#define AXIS_ROOM 44
#define MOST_POINTS 256

bool chart_recovery(const json_t *result, FILE *out)
{
	const json_t *cost = json_object_get(result, "cost");
	const json_t *curve = json_object_get(cost, "recovery_ns");
	size_t count = MIN(json_array_size(curve), MOST_POINTS);
	double warm = json_get_number(cost, "warm_pass_ns"), max = warm;

	if (!out || !count)
		return count > 0;
	for (size_t i = 0; i < count; i++)
		max = fmax(max, json_number_or_nan(json_array_get(curve, i)));
	struct plot plot = {
		out,
		16,
		HEIGHT,
		{AXIS_WHOLE, 0.5, (double)count + 0.5, format_count, "pass after the move"},
		axis_around(AXIS_LINEAR, 0, max * 1.15)};

	plot.y.format = format_duration;
	plot.y.title = "time of the pass";
	svg_open(out, plot.top + HEIGHT + AXIS_ROOM, "Recovery after a migration");
	plot_frame(&plot);
	plot_reference(&plot, warm, "a warm pass");
	plot_line_open(&plot, 0, false);
	for (size_t i = 0; i < count; i++)
		plot_line_point(&plot, (double)i + 1, json_number_or_nan(json_array_get(curve, i)));
	plot_line_close(&plot);
	for (size_t i = 0; i < count; i++)
		plot_dot(&plot, 0, (double)i + 1, json_number_or_nan(json_array_get(curve, i)));
	fputs("</svg>\n", out);
	return true;
}

static struct short_text format_ratio(double ratio)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.3gx", ratio);
	return result;
}

static double ratio_of(const json_t *point, const char *key)
{
	return json_get_number(json_object_get(point, "ratio"), key);
}

/* Draws the points of one kind of pair, and gives the index after them. */
static size_t draw_pair(const struct plot *plot, size_t colour, const json_t *sweep, size_t first)
{
	const char *pair = json_get_text(json_array_get(sweep, first), "pair");
	size_t end = first;

	svg_legend_entry(plot->out, colour, pair);
	plot_line_open(plot, colour, false);
	for (const json_t *point; end < MOST_POINTS && (point = json_array_get(sweep, end)) &&
				  same_text(json_get_text(point, "pair"), pair);
	     end++)
		plot_line_point(plot, json_get_number(point, "bytes"), ratio_of(point, "estimate"));
	plot_line_close(plot);
	for (size_t i = first; i < end; i++) {
		const json_t *point = json_array_get(sweep, i);
		double bytes = json_get_number(point, "bytes");

		plot_range(plot, colour, bytes, ratio_of(point, "low"), ratio_of(point, "high"));
		plot_dot(plot, colour, bytes, ratio_of(point, "estimate"));
	}
	return end;
}

bool chart_sweep(const json_t *result, FILE *out)
{
	json_t *sweep = json_object_get(result, "sweep");
	double smallest = NAN, largest = NAN, low = 1, high = 1;

	if (!out || !json_array_size(sweep))
		return json_array_size(sweep) > 0;
	for_each_member(point, sweep) {
		smallest = fmin(smallest, json_get_number(point, "bytes"));
		largest = fmax(largest, json_get_number(point, "bytes"));
		low = fmin(low, ratio_of(point, "low"));
		high = fmax(high, ratio_of(point, "high"));
	}
	struct plot plot = {out, svg_legend_height(PLOT_MOST_SERIES), HEIGHT,
			    axis_around(AXIS_SIZES, smallest, largest),
			    axis_around(AXIS_LOG, low, high)};

	plot.x.format = format_size;
	plot.x.title = "working set";
	plot.y.format = format_ratio;
	plot.y.title = "first pass after a move, over pinned";
	svg_open(out, plot.top + HEIGHT + AXIS_ROOM, "The cost of a migration by working set");
	plot_frame(&plot);
	plot_reference(&plot, 1, "no difference");
	for (size_t colour = 0, next = 0;
	     colour < PLOT_MOST_SERIES && next < json_array_size(sweep); colour++)
		next = draw_pair(&plot, colour, sweep, next);
	fputs("</svg>\n", out);
	return true;
}
