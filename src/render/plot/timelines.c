/* A timeline for each thread: of the whole watch, and around one freeze, spike or stall. */
#include "base/alloc.h"
#include "base/units.h"
#include "render/markup.h"
#include "render/plot/charts.h"
#include "result/label.h"

#include <math.h>

#define TIMELINE_HEIGHT 22
#define TIMELINE_GAP 4
#define TEXT_INSET 4
#define MOST_TIMELINES 8
#define MOST_INTERVALS 128
#define LONGEST_TOOLTIP 60
#define THINNEST_INTERVAL 0.5
#define WIDEST_UNSEEN_GAP 1.5
#define MOST_SLOTS 256
#define FREEZE_HEIGHT 8
#define THINNEST_FREEZE 2
#define FREEZE_FILL "#CC3311"
/* Under a timeline. It shows where the intervals were too short to be kept. */
#define MIXED_FILL "#BBDDCC"

enum {
	RUNNING,
	RUNNABLE,
	INTERRUPTED,
	BLOCKED,
	SLEEPING,
	UNKNOWN
};

/* Paler than the colours of series, so as not to be taken for them. Black reads on each. */
static const struct look {
	const char *state, *fill;
} looks[] = {
	[RUNNING] = {"running", "#44BB99"},	    [RUNNABLE] = {"runnable", "#EE8866"},
	[INTERRUPTED] = {"interrupted", "#EEDD88"}, [BLOCKED] = {"blocked", "#77AADD"},
	[SLEEPING] = {"sleeping", "#DDDDDD"},	    [UNKNOWN] = {"unknown", "#999999"},
};

static const struct look *look_of(const json_t *interval)
{
	const char *state = json_get_text(interval, "state");

	for (size_t i = 0; i < COUNT_OF(looks); i++)
		if (same_text(looks[i].state, state))
			return &looks[i];
	return &looks[UNKNOWN];
}

static double x_of(const struct canvas *canvas, const json_t *window, double at_ns)
{
	double from_ns = json_get_number(window, "from_ns");
	double until_ns = json_get_number(window, "until_ns");
	double share = (at_ns - from_ns) / (until_ns - from_ns);

	return CANVAS_MARGIN + (canvas->width - 2 * CANVAS_MARGIN) * fmin(fmax(share, 0), 1);
}

static double start_of(const json_t *interval)
{
	return json_get_number(interval, "at_ns");
}

static double end_of(const json_t *interval)
{
	return start_of(interval) + json_get_number(interval, "length_ns");
}

static bool fits_in(double width, const char *text)
{
	return canvas_text_width(text, TEXT_PLAIN) + 2 * TEXT_INSET <= width;
}

static void draw_interval(const struct canvas *canvas, const json_t *window, const json_t *interval,
			  double end_ns)
{
	double left = x_of(canvas, window, start_of(interval));
	double width = fmax(x_of(canvas, window, end_ns) - left, THINNEST_INTERVAL);
	const struct look *look = look_of(interval);
	auto_free char *label = interval_label(interval);
	const char *words = label;

	fprintf(canvas->out,
		"<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"%s><title>",
		left, canvas->height, width, TIMELINE_HEIGHT, look->fill,
		width > TEXT_INSET ? " class=\"piece\" stroke=\"#fff\"" : "");
	markup_text(canvas->out, label, LONGEST_TOOLTIP);
	fprintf(canvas->out, ", %s</title></rect>\n", DURATION_TEXT(end_ns - start_of(interval)));
	/* Half a label would mislead. Who held the thread up is the half that matters. */
	if (!fits_in(width, words) && same_text(look->state, "runnable"))
		words = json_get_text(interval, "name");
	if (*words && fits_in(width, words))
		canvas_label(canvas, left + TEXT_INSET, canvas->height + TIMELINE_HEIGHT / 2.0,
			     " fill=\"#000\" pointer-events=\"none\"", words);
}

static bool look_alike(const json_t *left, const json_t *right)
{
	auto_free char *left_label = interval_label(left);
	auto_free char *right_label = interval_label(right);

	return look_of(left) == look_of(right) && same_text(left_label, right_label);
}

static size_t count_intervals(const json_t *intervals)
{
	return MIN(json_array_size(intervals), MOST_INTERVALS);
}

/* The last interval that continues this one across breaks too narrow to see, such as ticks. */
static size_t end_of_run(const struct canvas *canvas, const json_t *window, const json_t *intervals,
			 size_t first)
{
	const json_t *first_interval = json_array_get(intervals, first);
	double run_end = x_of(canvas, window, end_of(first_interval));
	size_t last = first;

	for (size_t i = first + 1; i < count_intervals(intervals); i++) {
		const json_t *interval = json_array_get(intervals, i);
		double start = x_of(canvas, window, start_of(interval));

		if (start - run_end > WIDEST_UNSEEN_GAP)
			break;
		if (!look_alike(interval, first_interval))
			continue;
		last = i;
		run_end = x_of(canvas, window, end_of(interval));
	}
	return last;
}

/* A frame around the part of a timeline that is the stall. */
static void frame_stall(const struct canvas *canvas, const json_t *window)
{
	double left = x_of(canvas, window, start_of(window));
	double right = x_of(canvas, window, end_of(window));

	fprintf(canvas->out,
		"<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" fill=\"none\" "
		"stroke=\"currentColor\" stroke-width=\"1.5\"/>\n",
		left, canvas->height - 1, fmax(right - left, THINNEST_INTERVAL),
		TIMELINE_HEIGHT + 2);
}

static void draw_box(const struct canvas *canvas, double left, double right, double top,
		     double height, const char *fill)
{
	if (right > left && height > 0)
		fprintf(canvas->out,
			"<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
			"fill=\"%s\"/>\n",
			left, top, right - left, height, fill);
}

static void draw_timeline(struct canvas *canvas, const json_t *window, const json_t *timeline,
			  bool was_held_up)
{
	const json_t *intervals = json_object_get(timeline, "pieces");
	auto_free char *label = thread_label(timeline);
	size_t first = 0;

	canvas_paragraph(canvas, label, was_held_up ? TEXT_HEADING : TEXT_PLAIN);
	canvas->height += 2;
	draw_box(canvas, CANVAS_MARGIN, canvas->width - CANVAS_MARGIN, canvas->height,
		 TIMELINE_HEIGHT, MIXED_FILL);
	while (first < count_intervals(intervals)) {
		size_t last = end_of_run(canvas, window, intervals, first);
		double end_ns = end_of(json_array_get(intervals, last));

		draw_interval(canvas, window, json_array_get(intervals, first), end_ns);
		first = last + 1;
	}
	if (was_held_up)
		frame_stall(canvas, window);
	canvas->height += TIMELINE_HEIGHT + TIMELINE_GAP;
}

/* A rule under the timelines that spans the stall, and its length. */
static void draw_scale(struct canvas *canvas, const json_t *window)
{
	double left = x_of(canvas, window, start_of(window));
	double right = x_of(canvas, window, end_of(window));
	struct short_text length = format_duration(json_get_number(window, "length_ns"));
	double middle = canvas_centre_inside(canvas, (left + right) / 2, length.text);

	fprintf(canvas->out,
		"<path d=\"M%.1f %.0fv%dH%.1fv-%d\" fill=\"none\" stroke=\"currentColor\"/>\n",
		left, canvas->height, TIMELINE_GAP, right, TIMELINE_GAP);
	canvas->height += TIMELINE_GAP;
	canvas_label(canvas, middle, canvas->height + CANVAS_LINE / 2.0, " text-anchor=\"middle\"",
		     length.text);
	canvas->height += CANVAS_LINE;
}

static bool draw_timelines(struct canvas *canvas, const struct palette *palette,
			   const json_t *window)
{
	json_t *timelines = json_object_get(window, "lanes");

	(void)palette; /* a timeline's colours are those of states */
	if (!json_array_size(timelines))
		return false;
	auto_free char *heading = window_label(window);

	canvas_paragraph(canvas, heading, TEXT_HEADING);
	for (size_t i = 0; i < COUNT_OF(looks); i++)
		canvas_legend_box(canvas, looks[i].fill, looks[i].state);
	canvas_legend_box(canvas, MIXED_FILL, "short pieces");
	canvas->height += TIMELINE_GAP;
	for_each_member(timeline, timelines)
		if (timeline_index < MOST_TIMELINES)
			draw_timeline(canvas, window, timeline, timeline_index == 0);
	draw_scale(canvas, window);
	return true;
}

const struct chart chart_thread_timelines = {
	"The worst moments",
	"The first lane is the thread that was held up, for the time in the frame. The others are "
	"the thread that it waited for, and its program's busiest at that time. A stack's "
	"innermost "
	"function comes first.",
	draw_timelines};

/* The whole watch. */

static double share_in(const json_t *lane, const char *key, size_t slot)
{
	return fmin(
		fmax(json_number_or_nan(json_array_get(json_object_get(lane, key), slot)) / 100, 0),
		1);
}

/* One area, from the bottom up to the sum of one share or of both. */
static void draw_area(const struct canvas *canvas, const json_t *whole, const json_t *lane,
		      bool with_stalls, const char *fill)
{
	size_t slots = MIN(json_array_size(json_object_get(lane, "running")), MOST_SLOTS);
	double bottom = canvas->height + TIMELINE_HEIGHT;

	fprintf(canvas->out, "<path fill=\"%s\" d=\"M%d %.0f", fill, CANVAS_MARGIN, bottom);
	for (size_t i = 0; i < slots; i++) {
		double share =
			share_in(lane, "running", i) + with_stalls * share_in(lane, "stalled", i);

		fprintf(canvas->out, "V%.1fH%.1f", bottom - TIMELINE_HEIGHT * fmin(share, 1),
			x_of(canvas, whole, (double)(i + 1) * json_get_number(whole, "slot_ns")));
	}
	fprintf(canvas->out, "V%.0fz\"/>\n", bottom);
}

static void mark_freezes(const struct canvas *canvas, const json_t *whole, const json_t *lane,
			 json_t *freezes)
{
	for_each_member(freeze, freezes) {
		if (freeze_index >= MOST_INTERVALS ||
		    !json_equal(json_object_get(freeze, "tid"), json_object_get(lane, "tid")))
			continue;
		double left = x_of(canvas, whole, start_of(freeze));
		auto_free char *label = moment_label(freeze);

		fprintf(canvas->out,
			"<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" "
			"fill=\"" FREEZE_FILL "\"><title>%s, ",
			left, canvas->height,
			fmax(x_of(canvas, whole, end_of(freeze)) - left, THINNEST_FREEZE),
			FREEZE_HEIGHT, DURATION_TEXT(json_get_number(freeze, "length_ns")));
		markup_text(canvas->out, label, LONGEST_NAME);
		fputs("</title></rect>\n", canvas->out);
	}
}

static void draw_strip(struct canvas *canvas, const json_t *whole, const json_t *lane,
		       json_t *freezes)
{
	auto_free char *label = thread_label(lane);

	canvas_paragraph(canvas, label, TEXT_PLAIN);
	mark_freezes(canvas, whole, lane, freezes);
	canvas->height += FREEZE_HEIGHT + 1;
	draw_box(canvas, CANVAS_MARGIN, canvas->width - CANVAS_MARGIN, canvas->height,
		 TIMELINE_HEIGHT, looks[SLEEPING].fill);
	draw_area(canvas, whole, lane, true, looks[RUNNABLE].fill);
	draw_area(canvas, whole, lane, false, looks[RUNNING].fill);
	canvas->height += TIMELINE_HEIGHT + TIMELINE_GAP;
}

static void draw_time_axis(struct canvas *canvas, const json_t *whole)
{
	int steps = canvas->width < CANVAS_WIDE ? 2 : 5;

	for (int i = 0; i <= steps; i++) {
		double at_ns = json_get_number(whole, "until_ns") * i / steps;
		struct short_text label = i ? format_duration(at_ns) : (struct short_text){"0"};
		double x = x_of(canvas, whole, at_ns);

		fprintf(canvas->out, "<path d=\"M%.1f %.0fv%d\" stroke=\"currentColor\"/>\n", x,
			canvas->height - TIMELINE_GAP, TIMELINE_GAP);
		canvas_label(canvas, canvas_centre_inside(canvas, x, label.text),
			     canvas->height + CANVAS_LINE / 2.0, " text-anchor=\"middle\"",
			     label.text);
	}
	canvas->height += CANVAS_LINE;
}

static bool draw_overview(struct canvas *canvas, const struct palette *palette,
			  const json_t *result)
{
	const json_t *overview = json_object_get(result, "overview");
	double duration_ns = json_get_number(result, "duration_ns");
	auto_json *whole = json_pack("{s:i, s:O?, s:O?}", "from_ns", 0, "until_ns",
				     json_object_get(result, "duration_ns"), "slot_ns",
				     json_object_get(overview, "slot_ns"));

	(void)palette;
	if (!json_array_size(json_object_get(overview, "lanes")) || !(duration_ns > 0))
		return false;
	canvas_legend_box(canvas, FREEZE_FILL, "freeze");
	canvas_legend_box(canvas, looks[RUNNING].fill, "running");
	canvas_legend_box(canvas, looks[RUNNABLE].fill, "kept from running");
	canvas_legend_box(canvas, looks[SLEEPING].fill, "sleeping");
	canvas->height += TIMELINE_GAP;
	for_each_member(lane, json_object_get(overview, "lanes"))
		if (lane_index < MOST_TIMELINES)
			draw_strip(canvas, whole, lane, json_object_get(result, "freezes"));
	draw_time_axis(canvas, whole);
	return true;
}

const struct chart chart_overview = {
	"The whole watch",
	"A lane shows what share of each moment a thread spent in each way. The threads are those "
	"that froze, those that they waited for, and the busiest.",
	draw_overview};
