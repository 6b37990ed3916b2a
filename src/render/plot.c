#include "render/plot.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>

#define MOST_TICKS 40
#define LARGEST_VALUE 1e19

void markup_text(FILE *out, const char *text, int width)
{
	auto_free char *printable = must(text_printable(text));
	size_t length = MIN(text_fit(printable, width), 4 * (size_t)width);

	while (length && (printable[length] & 0xc0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++) {
		if (strchr("&<>\"'", printable[i]))
			fprintf(out, "&#%d;", printable[i]);
		else
			fputc(printable[i], out);
	}
	if (printable[length])
		fputs("&#8230;", out);
}

/* Okabe and Ito's palette, with grey for its yellow, which does not show on white. */
const char *plot_colour(size_t series)
{
	static const char *const colours[] = {"#D55E00", "#0072B2", "#009E73", "#CC79A7",
					      "#E69F00", "#56B4E9", "#000000", "#888888"};

	return colours[series % PLOT_MOST_SERIES];
}

static void put_stroke(FILE *out, size_t series)
{
	static const char *const dashes[] = {"none",	 "9 3", "none", "4 3",
					     "12 3 3 3", "2 2", "6 6",	"14 4"};

	fprintf(out, " fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-dasharray=\"%s\"",
		plot_colour(series), dashes[series % PLOT_MOST_SERIES]);
}

void svg_open(FILE *out, double height, const char *description)
{
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %.0f\" width=\"%d\" "
		"height=\"%.0f\" role=\"img\" font-family=\"system-ui,sans-serif\" "
		"font-size=\"12\" fill=\"#333\">\n<title>",
		PLOT_WIDTH, height, PLOT_WIDTH, height);
	markup_text(out, description, 200);
	fputs("</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);
}

void svg_label(FILE *out, double x, double y, const char *attributes, const char *text, int width)
{
	fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
	markup_text(out, text, width);
	fputs("</text>\n", out);
}

void svg_legend_entry(FILE *out, size_t series, const char *text)
{
	size_t row = series / PLOT_LEGEND_COLUMNS;
	double x = PLOT_LEFT + 192.0 * (double)(series % PLOT_LEGEND_COLUMNS);
	double y = 14 + PLOT_LEGEND_ROW * (double)row;

	fprintf(out, "<path d=\"M%.0f %.0fh26\"", x, y);
	put_stroke(out, series);
	fputs("/>\n", out);
	svg_label(out, x + 32, y + 4, "", text, 24);
}

double svg_legend_height(size_t count)
{
	size_t rows = (count + PLOT_LEGEND_COLUMNS - 1) / PLOT_LEGEND_COLUMNS;

	return 14 + PLOT_LEGEND_ROW * (double)rows;
}

static bool is_logarithmic(const struct axis *axis)
{
	return axis->scale == AXIS_LOG || axis->scale == AXIS_SIZES;
}

struct axis axis_around(enum axis_scale scale, double min, double max)
{
	struct axis axis = {.scale = scale};

	min = fmin(fmax(min, is_logarithmic(&axis) ? 0.01 : 0), LARGEST_VALUE);
	max = fmin(fmax(max, min), LARGEST_VALUE);
	axis.min = is_logarithmic(&axis) ? min / 1.4 : min;
	axis.max = is_logarithmic(&axis) ? max * 1.4 : fmax(max, min * 1.001 + 1);
	return axis;
}

/* From 0 to 1, whatever the value. */
static double position(const struct axis *axis, double value)
{
	double share = is_logarithmic(axis) ? log(value / axis->min) / log(axis->max / axis->min)
					    : (value - axis->min) / (axis->max - axis->min);

	return fmin(fmax(share, 0), 1);
}

double plot_x(const struct plot *plot, double value)
{
	return PLOT_LEFT + position(&plot->x, value) * (PLOT_RIGHT - PLOT_LEFT);
}

double plot_y(const struct plot *plot, double value)
{
	return plot->top + (1 - position(&plot->y, value)) * plot->height;
}

static size_t linear_ticks(const struct axis *axis, double room, double *ticks)
{
	double rough = fmax((axis->max - axis->min) / room, axis->scale == AXIS_WHOLE ? 1 : 1e-9);
	double decade = pow(10, floor(log10(rough))), size = rough / decade;
	double step = decade * (size <= 1 ? 1 : size <= 2 ? 2 : size <= 5 ? 5 : 10);
	size_t count = 0;

	while (count < MOST_TICKS &&
	       (ticks[count] = (ceil(axis->min / step) + (double)count) * step) <= axis->max)
		count++;
	return count;
}

/* Powers of ten; with 2 and 5 between them where there is room, and fewer where there is not. */
static size_t log_ticks(const struct axis *axis, double room, double *ticks)
{
	static const double multiples[] = {1, 2, 5};
	double base = axis->scale == AXIS_SIZES ? 4 : 10;
	int first = (int)floor(log(axis->min) / log(base)),
	    last = (int)(log(axis->max) / log(base));
	double span = log(axis->max / axis->min) / log(base);
	size_t fine = axis->scale == AXIS_LOG && 3 * span <= room ? COUNT_OF(multiples) : 1,
	       count = 0;

	if (axis->scale == AXIS_LOG && span < 0.8)
		return linear_ticks(axis, fmin(room, 5), ticks);
	for (int power = first; power <= last; power += (int)ceil(span / room)) {
		for (size_t i = 0; i < fine && count < MOST_TICKS; i++) {
			ticks[count] = pow(base, power) * multiples[i];
			count += ticks[count] >= axis->min && ticks[count] <= axis->max;
		}
	}
	return count;
}

static size_t find_ticks(const struct axis *axis, double room, double *ticks)
{
	return (is_logarithmic(axis) ? log_ticks : linear_ticks)(axis, room, ticks);
}

void plot_frame(const struct plot *plot)
{
	double ticks[MOST_TICKS], bottom = plot->top + plot->height;
	FILE *out = plot->out;

	for (size_t i = find_ticks(&plot->y, plot->height / 18, ticks); i-- > 0;) {
		double y = plot_y(plot, ticks[i]);

		fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#e3e3e3\"/>\n", PLOT_LEFT, y,
			PLOT_RIGHT);
		svg_label(out, PLOT_LEFT - 6, y + 4, "text-anchor=\"end\"",
			  plot->y.format(ticks[i]).text, 12);
	}
	for (size_t i = find_ticks(&plot->x, 9, ticks); i-- > 0;) {
		double x = plot_x(plot, ticks[i]);

		fprintf(out, "<path d=\"M%.1f %.1fV%.1f\" stroke=\"#e3e3e3\"/>\n", x, plot->top,
			bottom);
		if (plot->x.format)
			svg_label(out, x, bottom + 16, "text-anchor=\"middle\"",
				  plot->x.format(ticks[i]).text, 16);
	}
	fprintf(out, "<path d=\"M%d %.1fV%.1fH%d\" fill=\"none\" stroke=\"#666\"/>\n", PLOT_LEFT,
		plot->top, bottom, PLOT_RIGHT);
	if (plot->x.title)
		svg_label(out, (PLOT_LEFT + PLOT_RIGHT) / 2.0, bottom + 36,
			  "text-anchor=\"middle\"", plot->x.title, 100);
	if (plot->y.title)
		svg_label(out, -(plot->top + plot->height / 2), 14,
			  "text-anchor=\"middle\" transform=\"rotate(-90)\"", plot->y.title, 50);
}

void plot_line_open(const struct plot *plot, size_t series, bool faint)
{
	fputs(faint ? "<polyline opacity=\"0.35\"" : "<polyline", plot->out);
	put_stroke(plot->out, series);
	fputs(" points=\"", plot->out);
}

void plot_line_point(const struct plot *plot, double x, double y)
{
	fprintf(plot->out, "%.1f,%.1f ", plot_x(plot, x), plot_y(plot, y));
}

void plot_line_close(const struct plot *plot)
{
	fputs("\"/>\n", plot->out);
}

void plot_dot(const struct plot *plot, size_t series, double x, double y)
{
	fprintf(plot->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" fill=\"%s\"/>\n",
		plot_x(plot, x), plot_y(plot, y), plot_colour(series));
}

void plot_range(const struct plot *plot, size_t series, double x, double low, double high)
{
	fprintf(plot->out,
		"<path d=\"M%.1f %.1fm-4 0h8m-4 0V%.1fm-4 0h8\" fill=\"none\" stroke=\"%s\"/>\n",
		plot_x(plot, x), plot_y(plot, low), plot_y(plot, high), plot_colour(series));
}

void plot_reference(const struct plot *plot, double y, const char *text)
{
	fprintf(plot->out, "<path d=\"M%d %.1fH%d\" stroke=\"#444\" stroke-dasharray=\"3 3\"/>\n",
		PLOT_LEFT, plot_y(plot, y), PLOT_RIGHT);
	svg_label(plot->out, PLOT_LEFT + 6, plot_y(plot, y) + 14, "", text, 40);
}
