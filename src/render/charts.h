/* Each chart draws one <svg> element. With out NULL, it only says whether it has anything to draw.
 */
#pragma once

#include "result/result.h"

typedef bool chart(const json_t *result, FILE *out);

/* chart_latency.c */
chart chart_timeline, chart_percentiles;
/* chart_migration.c */
chart chart_recovery, chart_sweep;
