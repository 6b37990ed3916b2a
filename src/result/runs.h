/* A series in which each sample is a whole run. It keeps their values, which may be fractions. */
#pragma once

#include "result/result.h"
#include "result/statistics.h"

/*
 * Adds a series of these times, in their order, and lends it. Their sum must be below 1e18. If
 * there are no more than TIMELINE_SLOTS, it keeps them as "values", and its figures are exact.
 */
json_t *result_add_runs(json_t *result, const char *name, const double *ns, size_t count);
/* Sets an object's "samples" and "values". */
void json_put_values(json_t *object, const double *values, size_t count);
/* The samples in their order, if the series keeps each; or else none. The caller frees them. */
struct values series_values(const json_t *series);

static inline void values_free(struct values *values)
{
	free(values->items);
}
#define auto_values CLEANUP(values_free)
