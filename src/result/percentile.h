/* Statistics of a series in a result. Some are known only as a bound. */
#pragma once

#include "base/json.h"
#include "base/units.h"

enum reading_kind {
	READING_UNAVAILABLE,
	READING_KNOWN, /* low and high are the same */
	READING_AT_MOST,
	READING_AT_LEAST
};

struct reading {
	enum reading_kind kind;
	double low, high;
};

struct statistic {
	const char *name;
	double percent;
};

/* p50, p99 and p99.9, and then one without a name. */
extern const struct statistic percentile_statistics[];

/* What tables and comparisons show of a series. */
extern const char *const summary_statistics[5];

struct bucket {
	enum reading_kind kind; /* of a percentile that falls in it */
	double low, high, count;
};

/* In rising order, with "below" first and "above" last; the count of either may be 0. */
bool series_bucket(const json_t *series, size_t index, struct bucket *bucket);
double series_histogram_total(const json_t *series);
/* The nearest rank, from 1. */
double percentile_rank(double samples, double percent);
/* The bucket of the sample with this rank, narrowed by what is known of the extremes. */
struct bucket series_bucket_at(const json_t *series, double rank);
struct reading series_percentile(const json_t *series, double percent);
/* The range that a reader recorded for a figure which its file does not hold exactly. */
struct reading series_bound(const json_t *series, const char *name);
/* By name: "min", "mean", "max", or a percentile such as "p99.99". */
struct reading series_reading(const json_t *series, const char *name);
/* NaN if name is not a percentile's. */
double percentile_of_name(const char *name);

/* The value, or the end of a bound that is known. */
double reading_value(struct reading reading);
/* after over before; NaN unless both are known. */
double readings_ratio(struct reading before, struct reading after);
struct short_text format_reading(struct reading reading);
#define READING_TEXT(series, name) (format_reading(series_reading(series, name)).text)
