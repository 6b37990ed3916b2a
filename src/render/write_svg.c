/* The main plot: the first of these that the result has. */
#include "render/charts.h"
#include "render/formats.h"
#include "render/plot.h"

void write_svg(const json_t *result, FILE *out)
{
	static chart *const charts[] = {chart_worst_window, chart_sweep, chart_recovery,
					chart_timeline, chart_percentiles};

	for (size_t i = 0; i < COUNT_OF(charts); i++)
		if (charts[i](result, out))
			return;
	svg_open(out, 40, "No plot");
	svg_label(out, PLOT_LEFT, 24, "",
		  "This result has neither a timeline nor a histogram to plot.", 80);
	fputs("</svg>\n", out);
}
