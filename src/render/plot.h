/* Drawing in SVG: axes, lines and legends. It knows nothing of results. */
#pragma once

#include "base/units.h"

#define PLOT_WIDTH 860
#define PLOT_LEFT 78
#define PLOT_RIGHT (PLOT_WIDTH - 28)
/* As many as there are colours that colour-blind readers can tell apart. */
#define PLOT_MOST_SERIES 8
#define PLOT_LEGEND_COLUMNS 4
#define PLOT_LEGEND_ROW 20

enum axis_scale {
	AXIS_LINEAR,
	AXIS_LOG,
	AXIS_SIZES, /* logarithmic, with ticks at powers of 4 */
	AXIS_WHOLE  /* linear, with ticks at whole numbers */
};

struct axis {
	enum axis_scale scale;
	double min, max;
	struct short_text (*format)(double value); /* NULL for no labels */
	const char *title;			   /* or NULL */
};

struct plot {
	FILE *out;
	double top, height;
	struct axis x, y;
};

/* Escapes text for HTML and SVG, and cuts it to width columns. */
void markup_text(FILE *out, const char *text, int width);
const char *plot_colour(size_t series);

void svg_open(FILE *out, double height, const char *description);
void svg_label(FILE *out, double x, double y, const char *attributes, const char *text, int width);
void svg_legend_entry(FILE *out, size_t series, const char *text);
double svg_legend_height(size_t count);

/* A range that holds min and max with some room; usable even if they are NaN. */
struct axis axis_around(enum axis_scale scale, double min, double max);
double plot_x(const struct plot *plot, double value);
double plot_y(const struct plot *plot, double value);
void plot_frame(const struct plot *plot);
/* A line is opened, given its points, and closed. Series differ in dashes as well as colour. */
void plot_line_open(const struct plot *plot, size_t series, bool faint);
void plot_line_point(const struct plot *plot, double x, double y);
void plot_line_close(const struct plot *plot);
void plot_dot(const struct plot *plot, size_t series, double x, double y);
void plot_range(const struct plot *plot, size_t series, double x, double low, double high);
void plot_reference(const struct plot *plot, double y, const char *text);
