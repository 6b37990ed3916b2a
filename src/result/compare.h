/* Several results as one, with the first compared to each of the others. */
#pragma once

#include "result/result.h"
#include "result/statistics.h"

/* results and paths are lists of the same length. A result with a label goes by it. */
json_t *results_combine(json_t *results, char *const *paths);
/* One of a result's changes. comparisons is how many intervals its verdict may pick from. */
json_t *series_change(const json_t *before, const json_t *after, size_t comparisons);
/* The interval of one statistic in a change. */
struct ratio change_ratio(const json_t *change, const char *statistic);
/* side is "before_ns" or "after_ns". */
double change_figure(const json_t *change, const char *side, const char *statistic);
