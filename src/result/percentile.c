#include "result/percentile.h"

#include <math.h>

const struct statistic percentile_statistics[] = {{"p50", 50}, {"p99", 99}, {"p99.9", 99.9}, {0}};

const char *const summary_statistics[] = {"min", "p50", "p99", "p99.9", "max"};

static const struct reading unavailable = {READING_UNAVAILABLE, NAN, NAN};

bool series_bucket(const json_t *series, size_t index, struct bucket *bucket)
{
	const json_t *histogram = json_object_get(series, "histogram");
	const json_t *buckets = json_object_get(histogram, "buckets");
	size_t last = json_array_size(buckets) + 1;
	const json_t *triple;

	if (index == 0) {
		bucket->kind = READING_AT_MOST;
		triple = json_object_get(histogram, "below");
	} else if (index == last) {
		bucket->kind = READING_AT_LEAST;
		triple = json_object_get(histogram, "above");
	} else {
		bucket->kind = READING_KNOWN;
		triple = json_array_get(buckets, index - 1);
	}
	bucket->low = json_number_value(json_array_get(triple, 0));
	bucket->high = json_number_value(json_array_get(triple, 1));
	bucket->count = json_number_value(json_array_get(triple, 2));
	return index <= last;
}

double series_histogram_total(const json_t *series)
{
	struct bucket bucket;
	double total = 0;

	for (size_t i = 0; series_bucket(series, i, &bucket); i++)
		total += bucket.count;
	return total;
}

static struct reading known(double value)
{
	return isnan(value) ? unavailable : (struct reading){READING_KNOWN, value, value};
}

double percentile_rank(double samples, double percent)
{
	/* The factor keeps 99.9% of 1,000 from rounding up to 1,000. */
	return fmax(ceil(samples * percent / 100 * (1 - 1e-14)), 1);
}

/* Of kind READING_UNAVAILABLE if there are fewer samples. */
static struct bucket bucket_with_rank(const json_t *series, double rank)
{
	struct bucket bucket;
	double seen = 0;

	for (size_t i = 0; series_bucket(series, i, &bucket); i++) {
		seen += bucket.count;
		if (seen >= rank)
			return bucket;
	}
	return (struct bucket){READING_UNAVAILABLE, NAN, NAN, 0};
}

struct bucket series_bucket_at(const json_t *series, double rank)
{
	const json_t *latency = json_object_get(series, "latency_ns");
	double min = json_get_number(latency, "min");
	double max = json_get_number(latency, "max");
	struct bucket bucket = bucket_with_rank(series, rank);

	if (bucket.kind != READING_KNOWN)
		return bucket;
	if (min > bucket.low && min <= bucket.high)
		bucket.low = min;
	if (max < bucket.low || max > bucket.high || isnan(max))
		return bucket;
	bucket.high = max;
	if (rank == series_histogram_total(series))
		bucket.low = max;
	return bucket;
}

struct reading series_percentile(const json_t *series, double percent)
{
	const json_t *latency = json_object_get(series, "latency_ns");
	double min = json_get_number(latency, "min");
	double max = json_get_number(latency, "max");
	double total = series_histogram_total(series);
	double rank = percentile_rank(total, percent);
	struct bucket bucket = bucket_with_rank(series, rank);

	if (bucket.kind != READING_KNOWN)
		return (struct reading){bucket.kind, bucket.low, bucket.high};
	if (rank == total && max >= bucket.low && max <= bucket.high)
		return known(max);
	double middle = floor((bucket.low + bucket.high) / 2);

	return known(fmin(fmax(middle, min), max));
}

double percentile_of_name(const char *name)
{
	char *end;

	if (name[0] != 'p' || !name[1] || name[1 + strspn(name + 1, "0123456789.")])
		return NAN;
	double percent = strtod(name + 1, &end);

	return !*end && percent > 0 && percent <= 100 ? percent : NAN;
}

struct reading series_bound(const json_t *series, const char *name)
{
	const json_t *bound = json_object_get(json_object_get(series, "bounds"), name);
	double low = json_get_number(bound, "at_least");
	double high = json_get_number(bound, "at_most");

	if (!(low <= high))
		return unavailable;
	return (struct reading){READING_AT_LEAST, low, high};
}

static double statistic_of_values(json_t *values, const char *name)
{
	size_t count = json_array_size(values);
	auto_free double *sorted = calloc(count, sizeof(*sorted));
	double percent = percentile_of_name(name);
	double sum = 0;

	if (!sorted) /* the library reaches this, and may not exit */
		return NAN;
	for_each_member(value, values) {
		sorted[value_index] = json_number_value(value);
		sum += sorted[value_index];
	}
	if (same_text(name, "mean"))
		return sum / (double)count;
	if (isnan(percent))
		percent = same_text(name, "min") ? 0 : 100;
	qsort(sorted, count, sizeof(*sorted), doubles_ascending);
	return sorted[(size_t)percentile_rank((double)count, percent) - 1];
}

struct reading series_reading(const json_t *series, const char *name)
{
	json_t *values = json_object_get(series, "values");

	if (json_array_size(values))
		return known(statistic_of_values(values, name));
	double percent = percentile_of_name(name);
	double stored = json_get_number(json_object_get(series, "latency_ns"), name);
	struct reading bound = series_bound(series, name);

	if (isnan(percent) && bound.kind != READING_UNAVAILABLE)
		return bound;
	if (series_histogram_total(series) == 0)
		return known(stored);
	/* A spin with no gap above its threshold knows its longest pass only as a bound. */
	if (isnan(stored) && same_text(name, "max"))
		percent = 100;
	return isnan(percent) ? known(stored) : series_percentile(series, percent);
}

double reading_value(struct reading reading)
{
	return reading.kind == READING_AT_LEAST ? reading.low : reading.high;
}

double readings_ratio(struct reading before, struct reading after)
{
	if (before.kind != READING_KNOWN || after.kind != READING_KNOWN || before.high <= 0)
		return NAN;
	return after.high / before.high;
}

struct short_text format_reading(struct reading reading)
{
	struct short_text result;
	const char *sign = "";

	if (reading.kind == READING_AT_MOST)
		sign = "<=";
	if (reading.kind == READING_AT_LEAST)
		sign = ">=";
	snprintf(result.text, sizeof(result.text), "%s%.40s", sign,
		 DURATION_TEXT(reading_value(reading)));
	return result;
}
