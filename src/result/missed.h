/* The periods that a wake-up meter slept through, as the late wake-ups that they were. */
#pragma once

#include "result/result.h"

/*
 * A series of result as verdicts and limits see it: a copy in which each missed period is a sample,
 * or the series itself if it missed none. The caller owns the reference.
 */
json_t *series_with_missed(const json_t *result, const json_t *series);
/* Gives each periodic series its corrected_latency_ns. */
void result_add_corrected(json_t *result);
