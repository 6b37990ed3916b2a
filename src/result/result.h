/*
 * A result is its JSON document, as docs/json.md specifies it. Renderers read nothing else, so a
 * saved result gives what the live one did. The public library uses this file too.
 */
#pragma once

#include "base/json.h"
#include "machine/isolation.h"
#include "result/series.h"

/* The "pair" of a sweep's point that moved memory rather than the thread. */
#define SWEEP_REMOTE_MEMORY "remote memory"

json_t *result_new(const char *kind);
void result_set_isolation(json_t *result, enum isolation isolation);
void result_invalidate(json_t *result, const char *reason);
void result_add_notes(json_t *result, const struct strings *notes);
/* The result that a series was measured in: one of a report's sources, or else result itself. */
const json_t *series_origin(const json_t *result, const json_t *series);
/* Whether its tool said so, or that of one of its sources. The worst sample may be among them. */
bool result_missed_events(const json_t *result);
/* The isolation that a series was measured in. It is lent, and may be NULL. */
json_t *series_isolation(const json_t *result, const json_t *series);
/* Adds a series with no samples yet, and lends it. NULL when memory is out. */
json_t *result_add_empty_series(json_t *result, const char *name);
json_t *result_add_series(json_t *result, const char *name, const struct series *series);
/* Sets a series' samples, histogram and latency_ns. It takes over histogram. */
void series_set_distribution(json_t *series, json_t *histogram, double min, double mean,
			     double max);
/* The entry in a series' "bounds" for a statistic that is known only to lie in this range. */
json_t *bound_json(double low_ns, double high_ns);
/* timed says whether its positions are nanoseconds. */
json_t *timeline_json(const struct timeline *timeline, bool timed);
json_t *histogram_to_json(const struct histogram *histogram);
json_t *histogram_bucket(int64_t lowest, int64_t highest, int64_t count);
/* Rounded; null for NaN. */
json_t *json_nanoseconds(double ns);
/* The same, but a small value keeps its fraction. */
json_t *json_amount(double value);

static inline json_t *result_series(const json_t *result)
{
	return json_object_get(result, "series");
}

/* What the commands of compare printed, with --metric. Each is shaped much as a series is. */
static inline json_t *metrics_of(const json_t *result)
{
	return json_object_get(result, "metrics");
}

/* False for a metric that has no unit. */
static inline bool series_is_timed(const json_t *series)
{
	return !json_is_null(json_object_get(series, "unit"));
}

/* Whether it is of explain --follow. */
static inline bool result_is_log(const json_t *result)
{
	return json_is_object(json_object_get(result, "follow"));
}

static inline bool result_is_valid(const json_t *result)
{
	return !json_is_false(json_object_get(result, "valid"));
}

static inline void result_put_setting(json_t *result, const char *name, json_t *value)
{
	json_put(json_object_get(result, "settings"), name, value);
}
