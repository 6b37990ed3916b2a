/* A series with the percentiles that the verdict quotes, for every plot and format to agree with.
 */
#pragma once

#include "base/units.h"
#include "result/result.h"

/*
 * Its histogram and latency_ns count each missed period as a late wake-up, while "samples" stays
 * the number that were taken. The caller owns the reference.
 */
json_t *series_as_judged(const json_t *result, const json_t *series);
/* How many missed periods such a series counts. It is 0 for any other. */
double judged_missed(const json_t *judged);
/* The same in words: ", counting 3 missed periods", or "". */
struct short_text judged_remark(const json_t *judged);
