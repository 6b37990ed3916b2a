/* Each chart draws one <svg> element. With out NULL, it only says whether it has anything to draw.
 */
#pragma once

#include "result/result.h"

typedef bool chart(const json_t *result, FILE *out);

/* chart_latency.c */
chart chart_timeline, chart_percentiles;
/* chart_migration.c */
chart chart_recovery, chart_sweep;
/* chart_lanes.c: the first takes one of a result's windows, the second the result. */
chart chart_lanes, chart_worst_window;
