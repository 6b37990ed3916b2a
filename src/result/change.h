/* The change from one series to another: whether each percentile really differs, and how much. */
#pragma once

#include "result/percentile.h"
#include "result/statistics.h"

/* Slow spells last, so this many samples count as one where a file does not keep their order. */
#define ASSUMED_DEPENDENCE 20

bool series_has_order(const json_t *series);
/* Whether two series are too short for their tails, and are compared by their samples' ranks. */
bool are_few_runs(const json_t *before, const json_t *after);
/* The fewest with which a comparison is judged by this percentile. */
double samples_needed_for(const struct statistic *statistic);

/* One of a result's "changes", which the caller owns. pairs is how many pairs of series the verdict
 * may pick from. */
json_t *series_change(const json_t *before, const json_t *after, size_t pairs);
/* The interval of one statistic in a change. */
struct ratio change_ratio(const json_t *change, const char *statistic);
/* Whether both series have enough samples for that percentile. */
bool change_is_judged_by(const json_t *change, const char *statistic);
/* side is "before" or "after". */
double change_figure(const json_t *change, const char *side, const char *statistic);
struct short_text change_figure_text(const json_t *change, const char *side, const char *statistic);

/* "rose", "fell" or "cannot tell". */
const char *direction_name(enum direction direction);
/* An object with estimate, low and high. */
json_t *ratio_to_json(struct ratio ratio);
struct ratio ratio_from_json(const json_t *object);

/* As format_figure, but with three decimals near 1: a sure 1.004 must not read as 1.00. */
struct short_text format_ratio(double ratio);
