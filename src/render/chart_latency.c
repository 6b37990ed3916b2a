#include "base/alloc.h"
#include "render/charts.h"
#include "render/plot.h"
#include "render/tables.h"
#include "result/percentile.h"

#include <math.h>

#define PANEL_HEIGHT 105
#define LONE_PANEL_HEIGHT 220
#define PANEL_HEADING 28
#define AXIS_ROOM 44
#define PERCENTILE_HEIGHT 300
#define PERCENTILE_STEPS 240

struct shown {
	const json_t *items[PLOT_MOST_SERIES];
	size_t count;
};

/* The series with the largest maxima, in their own order. Both charts colour them alike. */
static struct shown choose_series(const json_t *result)
{
	double maxima[PLOT_MOST_SERIES];
	struct shown shown = {0};

	for_each_member(series, result_series(result)) {
		double max = reading_value(series_reading(series, "max"));
		size_t least = 0;

		if (isnan(max))
			continue;
		for (size_t i = 0; i < shown.count; i++)
			least = maxima[i] < maxima[least] ? i : least;
		if (shown.count == PLOT_MOST_SERIES && max <= maxima[least])
			continue;
		if (shown.count == PLOT_MOST_SERIES) {
			for (shown.count--; least < shown.count; least++) {
				shown.items[least] = shown.items[least + 1];
				maxima[least] = maxima[least + 1];
			}
		}
		maxima[shown.count] = max;
		shown.items[shown.count++] = series;
	}
	return shown;
}

static struct axis latency_axis(double min, double max)
{
	struct axis axis = axis_around(AXIS_LOG, fmax(min, 1), max);

	axis.format = format_duration;
	return axis;
}

static json_t *points_of(const json_t *series)
{
	return json_object_get(json_object_get(series, "timeline"), "points");
}

static bool is_timed(const json_t *series)
{
	return same_text(json_get_text(json_object_get(series, "timeline"), "axis"), "ns");
}

/* A point is [position, min, mean, max]. */
static double part(const json_t *point, size_t index)
{
	return json_number_or_nan(json_array_get(point, index));
}

static struct short_text format_elapsed(double ns)
{
	return ns > 0 ? format_duration(ns) : (struct short_text){"0"};
}

static void draw_panel(const struct plot *plot, size_t colour, const json_t *series)
{
	auto_free char *label = series_label(series);
	auto_free char *figures =
		must_format("p50 %s, p99 %s, max %s", READING_TEXT(series, "p50"),
			    READING_TEXT(series, "p99"), READING_TEXT(series, "max"));
	double step = json_get_number(json_object_get(series, "timeline"), "step");
	double width = fmin(fmax(plot_x(plot, step) - PLOT_LEFT, 1.2), 4);
	FILE *out = plot->out;

	plot_frame(plot);
	svg_label(out, PLOT_LEFT, plot->top - 8, "font-weight=\"600\" font-size=\"13\"", label, 60);
	svg_label(out, PLOT_RIGHT, plot->top - 8, "text-anchor=\"end\"", figures, 60);
	for (int means = 0; means < 2; means++) {
		fprintf(out,
			"<path fill=\"none\" stroke=\"%s\" stroke-width=\"%.1f\" opacity=\"%s\" "
			"d=\"",
			plot_colour(colour), means ? fmax(width, 2) : width, means ? "1" : "0.5");
		for_each_member(point, points_of(series))
			if (point_index < TIMELINE_SLOTS)
				fprintf(out, "M%.1f %.1fV%.1f", plot_x(plot, part(point, 0)),
					plot_y(plot, part(point, means ? 2 : 1)) + 1,
					plot_y(plot, part(point, means ? 2 : 3)) - 1);
		fputs("\"/>\n", out);
	}
}

bool chart_timeline(const json_t *result, FILE *out)
{
	struct shown shown = choose_series(result);
	double min = NAN, max = NAN, ends[2] = {NAN, NAN}; /* by sample, and by time */
	size_t panels = 0, last = 0;

	for (size_t i = 0; i < shown.count; i++) {
		double *end = &ends[is_timed(shown.items[i])];

		for_each_member(point, points_of(shown.items[i])) {
			min = fmin(min, part(point, 1));
			max = fmax(max, part(point, 3));
			*end = fmax(*end, part(point, 0));
		}
		if (!json_array_size(points_of(shown.items[i])))
			continue;
		if (is_timed(shown.items[i]))
			*end = fmax(*end, json_get_number(shown.items[i], "duration_ns"));
		panels++;
		last = i;
	}
	if (!out || !panels)
		return panels > 0;
	bool mixed = !isnan(ends[0]) && !isnan(ends[1]);
	struct plot plot = {out, PANEL_HEADING, panels > 1 ? PANEL_HEIGHT : LONE_PANEL_HEIGHT,
			    .y = latency_axis(min, max)};
	double pitch = plot.height + PANEL_HEADING + (mixed ? AXIS_ROOM : 4);

	plot.y.title = "latency";
	svg_open(out, pitch * (double)panels + (mixed ? 0 : AXIS_ROOM), "Latency over time");
	for (size_t i = 0; i < shown.count; i++) {
		bool timed = is_timed(shown.items[i]);

		if (!json_array_size(points_of(shown.items[i])))
			continue;
		plot.x = axis_around(timed ? AXIS_LINEAR : AXIS_WHOLE, 0, ends[timed]);
		if (mixed || i == last) {
			plot.x.format = timed ? format_elapsed : format_count;
			plot.x.title = timed ? "time measured" : "sample number";
		}
		draw_panel(&plot, i, shown.items[i]);
		plot.top += pitch;
	}
	fputs("</svg>\n", out);
	return true;
}

/* The x axis counts nines: 1 is 90%, 2 is 99%. */
static double percent_at(double nines)
{
	return 100 * (1 - pow(10, -nines));
}

static struct short_text format_nines(double nines)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.*f%%", (int)fmax(nines - 2, 0),
		 percent_at(nines));
	return result;
}

static double nines_in(const json_t *series)
{
	return fmin(log10(fmax(series_histogram_total(series), 2)), 12);
}

static void draw_percentiles(const struct plot *plot, size_t colour, const json_t *series)
{
	double end = nines_in(series), previous = NAN;
	bool bound = false;

	for (int step = 0; step <= PERCENTILE_STEPS; step++) {
		double nines = end * step / PERCENTILE_STEPS;
		struct reading reading = series_percentile(
			series, step < PERCENTILE_STEPS ? percent_at(nines) : 100);

		if (!step || bound != (reading.kind != READING_KNOWN)) {
			bound = reading.kind != READING_KNOWN;
			if (step)
				plot_line_close(plot);
			plot_line_open(plot, colour, bound);
			if (step)
				plot_line_point(plot, end * (step - 1) / PERCENTILE_STEPS,
						previous);
		}
		previous = reading_value(reading);
		plot_line_point(plot, nines, previous);
	}
	plot_line_close(plot);
	plot_dot(plot, colour, end, reading_value(series_reading(series, "max")));
}

bool chart_percentiles(const json_t *result, FILE *out)
{
	struct shown shown = choose_series(result);
	double min = NAN, max = NAN, nines = NAN;

	for (size_t i = 0; i < shown.count; i++) {
		if (series_histogram_total(shown.items[i]) <= 0)
			continue;
		min = fmin(min, reading_value(series_percentile(shown.items[i], 0)));
		max = fmax(max, reading_value(series_reading(shown.items[i], "max")));
		nines = fmax(nines, nines_in(shown.items[i]));
	}
	if (!out || isnan(nines))
		return !isnan(nines);
	struct plot plot = {out,
			    svg_legend_height(shown.count),
			    PERCENTILE_HEIGHT,
			    {AXIS_WHOLE, 0, fmax(nines * 1.03, 1), format_nines, "percentile"},
			    latency_axis(min, max)};

	plot.y.title = "latency (logarithmic)";
	svg_open(out, plot.top + plot.height + AXIS_ROOM, "Latency by percentile");
	plot_frame(&plot);
	for (size_t i = 0; i < shown.count; i++) {
		auto_free char *label = series_label(shown.items[i]);

		if (series_histogram_total(shown.items[i]) <= 0)
			continue;
		svg_legend_entry(out, i, label);
		draw_percentiles(&plot, i, shown.items[i]);
	}
	fputs("</svg>\n", out);
	return true;
}
