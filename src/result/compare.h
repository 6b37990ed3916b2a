/* Several results as one, with the first compared to each of the others. */
#pragma once

#include "base/units.h"
#include "result/result.h"
#include "result/statistics.h"

/* results and paths are lists of the same length. A result with a label goes by it. */
json_t *results_combine(json_t *results, char *const *paths);
/* If the result is one file of several commands, compares each with the first. */
void result_compare_commands(json_t *result);
/* One of a result's changes. pairs is how many of them its verdict may pick from. */
json_t *series_change(const json_t *before, const json_t *after, size_t pairs);
/* The interval of one statistic in a change. */
struct ratio change_ratio(const json_t *change, const char *statistic);
/* Whether both series have enough samples for that percentile. */
bool change_is_judged_by(const json_t *change, const char *statistic);
/* side is "before" or "after". */
double change_figure(const json_t *change, const char *side, const char *statistic);
struct short_text change_figure_text(const json_t *change, const char *side, const char *statistic);
