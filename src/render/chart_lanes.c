/* A lane for each thread around one stall, showing who held the CPU. */
#include "base/alloc.h"
#include "render/charts.h"
#include "render/plot.h"
#include "result/label.h"

#include <math.h>

#define LANES_LEFT 170
#define LANES_WIDTH (PLOT_RIGHT - LANES_LEFT)
#define LANES_TOP 50
#define LANE_HEIGHT 22
#define LANE_PITCH 28
#define AXIS_ROOM 22
#define LETTER_WIDTH 7
#define MOST_LANES 8
#define MOST_PIECES 128
#define WIDEST_UNSEEN_GAP 1.5

static const struct {
	const char *state, *fill, *ink;
} looks[] = {
	{"running", "#009E73", "#fff"},	    {"runnable", "#D55E00", "#fff"},
	{"interrupted", "#E69F00", "#000"}, {"blocked", "#CC79A7", "#000"},
	{"sleeping", "#e3e3e3", "#333"},    {"unknown", "#888888", "#fff"},
};

static size_t look_of(const json_t *piece)
{
	size_t index = 0;

	while (index + 1 < COUNT_OF(looks) &&
	       !same_text(looks[index].state, json_get_text(piece, "state")))
		index++;
	return index;
}

static double x_of(const json_t *window, double at_ns)
{
	double from_ns = json_get_number(window, "from_ns");
	double share = (at_ns - from_ns) / (json_get_number(window, "until_ns") - from_ns);

	return LANES_LEFT + LANES_WIDTH * fmin(fmax(share, 0), 1);
}

static double end_of(const json_t *interval)
{
	return json_get_number(interval, "at_ns") + json_get_number(interval, "length_ns");
}

static void draw_piece(FILE *out, const json_t *window, const json_t *piece, double end_ns,
		       double y)
{
	double start_ns = json_get_number(piece, "at_ns");
	double left = x_of(window, start_ns);
	double width = fmax(x_of(window, end_ns) - left, 0.5);
	auto_free char *label = piece_label(piece);
	size_t look = look_of(piece);
	int letters = (int)(width / LETTER_WIDTH) - 2;

	fprintf(out,
		"<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"%s><title>",
		left, y, width, LANE_HEIGHT, looks[look].fill, width > 4 ? " stroke=\"#fff\"" : "");
	markup_text(out, label, 60);
	fprintf(out, ", %s</title></rect>\n", DURATION_TEXT(end_ns - start_ns));
	if (letters < 4)
		return;
	auto_free char *style = must_format("fill=\"%s\" pointer-events=\"none\"", looks[look].ink);

	svg_label(out, left + 4, y + 15, style, label, letters);
}

static bool look_alike(const json_t *left, const json_t *right)
{
	auto_free char *left_label = piece_label(left);
	auto_free char *right_label = piece_label(right);

	return look_of(left) == look_of(right) && same_text(left_label, right_label);
}

/* The last piece that continues this one across breaks too narrow to see, such as ticks. */
static size_t end_of_run(const json_t *window, const json_t *pieces, size_t first)
{
	size_t last = first;

	for (size_t i = first + 1; i < MIN(json_array_size(pieces), MOST_PIECES); i++) {
		const json_t *piece = json_array_get(pieces, i);
		double gap = x_of(window, json_get_number(piece, "at_ns")) -
			     x_of(window, end_of(json_array_get(pieces, last)));

		if (gap > WIDEST_UNSEEN_GAP)
			break;
		if (look_alike(piece, json_array_get(pieces, first)))
			last = i;
	}
	return last;
}

static void draw_lane(FILE *out, const json_t *window, const json_t *lane, size_t place)
{
	const json_t *pieces = json_object_get(lane, "pieces");
	auto_free char *label = thread_label(lane);
	double y = LANES_TOP + LANE_PITCH * (double)place;

	svg_label(out, LANES_LEFT - 8, y + 15,
		  place ? "text-anchor=\"end\"" : "text-anchor=\"end\" font-weight=\"600\"", label,
		  23);
	for (size_t i = 0; i < MIN(json_array_size(pieces), MOST_PIECES); i++) {
		const json_t *first = json_array_get(pieces, i);

		i = end_of_run(window, pieces, i);
		draw_piece(out, window, first, end_of(json_array_get(pieces, i)), y);
	}
}

static void draw_heading(FILE *out, const json_t *window)
{
	auto_free char *title = window_label(window);

	svg_label(out, 8, 16, "font-weight=\"600\" font-size=\"13\"", title, 110);
	for (size_t i = 0; i < COUNT_OF(looks); i++) {
		double x = LANES_LEFT + 110.0 * (double)i;

		fprintf(out, "<rect x=\"%.0f\" y=\"27\" width=\"12\" height=\"12\" fill=\"%s\"/>\n",
			x, looks[i].fill);
		svg_label(out, x + 16, 37, "", looks[i].state, 12);
	}
}

static void draw_bound(FILE *out, double x, double bottom, const char *text)
{
	fprintf(out, "<path d=\"M%.1f %dV%.0f\" stroke=\"#222\" stroke-dasharray=\"3 3\"/>\n", x,
		LANES_TOP - 4, bottom);
	svg_label(out, x, bottom + 13, "text-anchor=\"middle\"", text, 12);
}

bool chart_lanes(const json_t *window, FILE *out)
{
	json_t *lanes = json_object_get(window, "lanes");
	size_t count = MIN(json_array_size(lanes), MOST_LANES);
	double bottom = LANES_TOP + LANE_PITCH * (double)count;

	if (!out || !count)
		return count > 0;
	svg_open(out, bottom + AXIS_ROOM, "Who held the CPU");
	draw_heading(out, window);
	for (size_t i = 0; i < count; i++)
		draw_lane(out, window, json_array_get(lanes, i), i);
	draw_bound(out, x_of(window, json_get_number(window, "at_ns")), bottom, "0");
	draw_bound(out, x_of(window, end_of(window)), bottom,
		   DURATION_TEXT(json_get_number(window, "length_ns")));
	fputs("</svg>\n", out);
	return true;
}

bool chart_worst_window(const json_t *result, FILE *out)
{
	return chart_lanes(json_array_get(json_object_get(result, "windows"), 0), out);
}
