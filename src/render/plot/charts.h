/* The plots of a result. */
#pragma once

#include "render/plot/canvas.h"
#include "result/result.h"

/* Only so many files of a report get plots and sections of their own. */
#define MOST_SOURCES 8

/* Which series of a report are plotted. One choice serves every plot, so each keeps its colour. */
struct palette {
	const json_t *report;
	/* In the report's own order. A series' place here is its colour. */
	const json_t *items[CANVAS_COLOURS];
	size_t count;
	size_t left_out;
};

/* Those with the largest maxima. Files take turns, so that a bad one cannot crowd out the rest. */
struct palette palette_of(const json_t *report);
/* COLOUR_OF_OTHERS for a series that was left out. */
size_t palette_series_colour(const struct palette *palette, const json_t *series);
/* Adds the kinds of CPU pair in a result's sweep, until there is one for each colour. */
void palette_add_pairs(struct strings *pairs, const json_t *result);
/* For a kind of CPU pair in a sweep. It is the same in each file of the report. */
size_t palette_pair_colour(const struct palette *palette, const char *pair);

struct chart {
	const char *title, *caption;
	/*
	 * result is the palette's report or one of its sources; for chart_thread_timelines, one of
	 * their windows. Gives false, with nothing drawn, if it has nothing for this chart.
	 */
	bool (*draw)(struct canvas *canvas, const struct palette *palette, const json_t *result);
};

/* latency.c */
extern const struct chart chart_timeline, chart_percentiles;
/* ratios.c */
extern const struct chart chart_ratios;
/* migration.c */
extern const struct chart chart_recovery, chart_sweep;
/* timelines.c */
extern const struct chart chart_overview, chart_thread_timelines;
