#include "result/change.h"

#include "base/alloc.h"
#include "result/label.h"
#include "result/percentile.h"

#include <math.h>

/* Places in a point of the timeline. */
enum {
	POINT_MEAN = 2,
	POINT_MAX = 3
};

struct percentile_change {
	struct ratio ratio; /* after over before */
	double data_factor; /* as ratio_data_factor, even with no interval; NaN if none helps */
};

/* A time, and the number of samples above it. */
struct level {
	double ns, above;
};

static json_t *points_of(const json_t *series)
{
	return json_object_get(json_object_get(series, "timeline"), "points");
}

bool series_has_order(const json_t *series)
{
	return json_array_size(points_of(series)) > 0;
}

/* The edge between two buckets that is nearest to the percentile. Only there is a count exact. */
static struct level level_near(const json_t *series, double percent)
{
	double above = series_histogram_total(series);
	double wanted = above * (1 - percent / 100);
	struct level best = {INFINITY, 0};
	struct bucket bucket;

	for (size_t i = 0; series_bucket(series, i, &bucket); i++) {
		above -= bucket.count;
		if (bucket.count > 0 && fabs(above - wanted) < fabs(best.above - wanted))
			best = (struct level){bucket.high, above};
	}
	return best;
}

static double figure_of(const json_t *point, size_t place)
{
	return json_number_value(json_array_get(point, place));
}

static double median_of(json_t *points, size_t place)
{
	auto_free double *values = must_alloc(json_array_size(points), sizeof(*values));

	for_each_member(point, points)
		values[point_index] = figure_of(point, place);
	return median(values, json_array_size(points));
}

/* The correlation length, in points, of lying above a time. */
static double length_of_spells(json_t *points, size_t place, double ns)
{
	auto_free double *is_above = must_alloc(json_array_size(points), sizeof(*is_above));

	for_each_member(point, points)
		is_above[point_index] = figure_of(point, place) > ns;
	return correlation_length(is_above, json_array_size(points));
}

static double spells_across_points(json_t *points, struct level level, size_t points_above)
{
	if (points_above <= json_array_size(points) / 2)
		return length_of_spells(points, POINT_MAX, level.ns);
	/* Nearly every point reaches the level, so ask instead which are slower than usual. */
	return fmax(length_of_spells(points, POINT_MAX, median_of(points, POINT_MAX)),
		    length_of_spells(points, POINT_MEAN, median_of(points, POINT_MEAN)));
}

/* How many samples count as one, when asking how often they lie beyond this percentile. */
static double series_dependence(const json_t *series, double percent)
{
	json_t *points = points_of(series);
	size_t points_above = 0;

	if (!series_has_order(series))
		return ASSUMED_DEPENDENCE;
	struct level level = level_near(series, percent);

	for_each_member(point, points)
		points_above += figure_of(point, POINT_MAX) > level.ns;
	/* The slow samples within one point are taken as one burst, of geometric length. */
	double burst = fmax(level.above / (double)MAX(points_above, 1), 1);

	return (2 * burst - 1) * spells_across_points(points, level, points_above);
}

/* Below the 5% that is promised, as the dependence is itself an estimate. */
#define ERROR 0.04
/* p50, p99 and p99.9. */
#define STATISTICS_WITH_INTERVALS 3
/* Independent samples beyond a percentile that give it a useful interval. */
#define USEFUL_BEYOND 20
/* With fewer samples than this, their ranks say more than their percentiles do. */
#define FEW_RUNS 100
#define USEFUL_RUNS 10
#define MOST_RANKED 256

/* Where a percentile was seen, and where the one behind the samples may lie. */
struct percentile_range {
	double seen_low, seen_high;
	double lowest, highest; /* 0 and infinity where the samples set no bound */
	double independent_beyond;
};

/* An interval from order statistics. The arcsine makes a share's error the same everywhere. */
static struct percentile_range locate(const json_t *series, double percent, double dependence,
				      double deviations)
{
	double samples = series_histogram_total(series);
	double independent = samples / dependence;
	double beyond = 1 - percent / 100;
	double angle = asin(sqrt(beyond));
	double margin = deviations / (2 * sqrt(independent));
	double fewest_beyond = pow(sin(fmax(angle - margin, 0)), 2);
	double fewest_within = pow(cos(fmin(angle + margin, M_PI_2)), 2);
	struct bucket seen = series_bucket_at(series, percentile_rank(samples, percent));
	struct percentile_range found = {
		.seen_low = fmax(seen.low, 1),
		.seen_high = fmax(seen.high, 1),
		.highest = INFINITY,
		.independent_beyond = independent * beyond,
	};

	if (fewest_within * independent >= 1) {
		double rank = floor(fewest_within * samples);

		found.lowest = fmax(series_bucket_at(series, rank).low, 1);
	}
	if (fewest_beyond * independent >= 1) {
		double rank = samples + 1 - floor(fewest_beyond * samples);

		found.highest = fmax(series_bucket_at(series, rank).high, 1);
	}
	return found;
}

/* The two errors are independent, so they add up as a root of squares. */
static double least_ratio(const struct percentile_range *over, const struct percentile_range *under)
{
	double error =
		hypot(log(over->seen_low / over->lowest), log(under->highest / under->seen_high));

	if (!isfinite(error))
		return NAN;
	return over->seen_low / under->seen_high / exp(error);
}

/* One series may by luck have missed the long spells that the other shows, so the larger leads. */
static double shared_dependence(const json_t *before, const json_t *after, double percent)
{
	double first = series_dependence(before, percent);
	double second = series_dependence(after, percent);

	return (3 * fmax(first, second) + fmin(first, second)) / 4;
}

static struct percentile_change change_by_percentile(const json_t *before, const json_t *after,
						     double percent, size_t pairs)
{
	struct percentile_change change = {{NAN, NAN, NAN}, NAN};

	if (series_histogram_total(before) == 0 || series_histogram_total(after) == 0)
		return change;
	double dependence = shared_dependence(before, after, percent);
	double deviations =
		normal_quantile(ERROR / 2 / (double)(pairs * STATISTICS_WITH_INTERVALS));
	struct percentile_range old = locate(before, percent, dependence, deviations);
	struct percentile_range new = locate(after, percent, dependence, deviations);
	double scarcest = fmin(old.independent_beyond, new.independent_beyond);

	change.ratio.estimate = readings_ratio(series_percentile(before, percent),
					       series_percentile(after, percent));
	change.ratio.low = least_ratio(&new, &old);
	change.ratio.high = 1 / least_ratio(&old, &new);
	if (isnan(change.ratio.low) || isnan(change.ratio.high))
		change.data_factor = fmax(USEFUL_BEYOND / scarcest, 2);
	else if (!isnan(change.ratio.estimate))
		change.data_factor = ratio_data_factor(change.ratio);
	return change;
}

static double fewer_samples(const json_t *before, const json_t *after)
{
	return fmin(json_get_number(before, "samples"), json_get_number(after, "samples"));
}

/* The samples in their order, if the series keeps each; or else none. */
static struct values series_values(const json_t *series)
{
	json_t *points = json_object_get(json_object_get(series, "timeline"), "points");
	json_t *kept = json_object_get(series, "values");
	struct values values = {0};

	for_each_member(value, kept)
		*LIST_ADD(&values) = json_number_value(value);
	/* A short series has a point of its timeline for each sample. */
	if (!values.count && (double)json_array_size(points) == json_get_number(series, "samples"))
		for_each_member(point, points)
			*LIST_ADD(&values) = json_number_value(json_array_get(point, 1));
	for_each_item(value, &values)
		*value = above_zero(*value);
	return values;
}

static bool keeps_values(const json_t *series)
{
	auto_values struct values values = series_values(series);

	return values.count > 0;
}

static bool can_be_ranked(const json_t *series)
{
	return series_histogram_total(series) >= FEW_RUNS || keeps_values(series);
}

bool are_few_runs(const json_t *before, const json_t *after)
{
	return fewer_samples(before, after) < FEW_RUNS && can_be_ranked(before) &&
	       can_be_ranked(after);
}

/* A long series is stood in for by its percentiles. */
static void thin_out(const json_t *series, struct values *values)
{
	if (values->count && values->count <= MOST_RANKED)
		return;
	values->count = 0;
	for (int percent = 0; percent < 100; percent++) {
		auto_free char *name = must_format("p%d.5", percent);

		*LIST_ADD(values) = above_zero(reading_value(series_reading(series, name)));
	}
}

static struct percentile_change change_by_ranks(const json_t *before, const json_t *after,
						size_t pairs)
{
	auto_values struct values old = series_values(before);
	auto_values struct values new = series_values(after);
	double dependence = dependence_of_runs(old, new);

	thin_out(before, &old);
	thin_out(after, &new);
	struct ratio ratio = ratio_of_runs(old, new, dependence, pairs);

	if (isnan(ratio.low))
		return (struct percentile_change){
			ratio, fmax(USEFUL_RUNS / fewer_samples(before, after), 2)};
	return (struct percentile_change){ratio, ratio_data_factor(ratio)};
}

static struct extremes extremes_of(const json_t *series)
{
	return (struct extremes){json_get_number(series, "samples"),
				 above_zero(series_reading(series, "min").low),
				 above_zero(series_reading(series, "max").high)};
}

static struct percentile_change change_of_median(const json_t *before, const json_t *after,
						 size_t pairs)
{
	if (are_few_runs(before, after))
		return change_by_ranks(before, after, pairs);
	struct percentile_change change = change_by_percentile(before, after, 50, pairs);

	/* Runs that drift cannot locate their median, but can still lie far from the others. */
	if (isnan(change.ratio.low + change.ratio.high) && keeps_values(before) &&
	    keeps_values(after))
		return change_by_ranks(before, after, pairs);
	return change;
}

static struct percentile_change percentile_change_of(const json_t *before, const json_t *after,
						     double percent, size_t pairs)
{
	if (percent != 50)
		return change_by_percentile(before, after, percent, pairs);
	struct percentile_change change = change_of_median(before, after, pairs);

	change.ratio = ratio_with_gap(change.ratio, extremes_of(before), extremes_of(after));
	return change;
}

const char *direction_name(enum direction direction)
{
	static const char *const names[] = {
		[DIRECTION_UNSURE] = "cannot tell",
		[DIRECTION_ROSE] = "rose",
		[DIRECTION_FELL] = "fell",
	};

	return names[direction];
}

json_t *ratio_to_json(struct ratio ratio)
{
	json_t *object = json_object();

	json_put(object, "estimate", json_figure(ratio.estimate));
	json_put(object, "low", json_figure(ratio.low));
	json_put(object, "high", json_figure(ratio.high));
	return object;
}

struct ratio ratio_from_json(const json_t *object)
{
	return (struct ratio){
		.estimate = json_get_number(object, "estimate"),
		.low = json_get_number(object, "low"),
		.high = json_get_number(object, "high"),
	};
}

static json_t *percentile_change_json(struct percentile_change change)
{
	enum direction direction = ratio_direction(change.ratio);
	bool wants_data = direction == DIRECTION_UNSURE && change.data_factor > 1;
	json_t *object = ratio_to_json(change.ratio);

	json_put(object, "change", json_string(direction_name(direction)));
	json_put(object, "more_data", json_figure(wants_data ? ceil(change.data_factor) : NAN));
	return object;
}

/* A percentile rests on the samples beyond it. */
#define FEWEST_BEYOND 10

double samples_needed_for(const struct statistic *statistic)
{
	return statistic->percent == 50 ? 0
					: round(FEWEST_BEYOND * 100 / (100 - statistic->percent));
}

static json_t *no_interval(const char *reason)
{
	json_t *interval = percentile_change_json((struct percentile_change){{NAN, NAN, NAN}, NAN});

	json_put(interval, "reason", json_string(reason));
	return interval;
}

static json_t *interval_json(const json_t *before, const json_t *after, const char *statistic,
			     size_t pairs)
{
	double percent = percentile_of_name(statistic);

	if (isnan(percent))
		return no_interval("one extreme sample has no interval");
	struct percentile_change change = percentile_change_of(before, after, percent, pairs);
	json_t *interval = percentile_change_json(change);
	const char *reason = "too few independent samples lie beyond it";

	if (!isnan(change.ratio.low) && !isnan(change.ratio.high))
		return interval;
	if (are_few_runs(before, after))
		reason = "there are too few samples";
	else if (series_histogram_total(before) == 0 || series_histogram_total(after) == 0)
		reason = "a file has no histogram";
	json_put(interval, "reason", json_string(reason));
	return interval;
}

static json_t *judged_by_json(const json_t *before, const json_t *after)
{
	double samples = fewer_samples(before, after);
	json_t *names = json_array();

	for (const struct statistic *each = percentile_statistics; each->name; each++)
		if (samples >= samples_needed_for(each))
			json_push(names, json_string(each->name));
	return names;
}

static json_t *figures_json(const json_t *series)
{
	json_t *figures = json_object();

	for (size_t i = 0; i < COUNT_OF(summary_statistics); i++) {
		struct reading reading = series_reading(series, summary_statistics[i]);

		json_put(figures, summary_statistics[i], json_amount(reading_value(reading)));
	}
	return figures;
}

json_t *series_change(const json_t *before, const json_t *after, size_t pairs)
{
	bool is_timed = series_is_timed(before);
	auto_free char *before_label = series_label(before);
	auto_free char *after_label = series_label(after);
	json_t *change = json_object();
	json_t *ratios = json_object();
	json_t *intervals = json_object();

	for (size_t i = 0; i < COUNT_OF(summary_statistics); i++) {
		const char *name = summary_statistics[i];
		double ratio =
			readings_ratio(series_reading(before, name), series_reading(after, name));

		json_put(ratios, name, json_figure(ratio));
		json_put(intervals, name, interval_json(before, after, name, pairs));
	}
	json_put(change, "before", json_text(before_label));
	json_put(change, "after", json_text(after_label));
	json_put(change, "ratio", ratios);
	json_put(change, "intervals", intervals);
	json_put(change, "judged_by", judged_by_json(before, after));
	json_put(change, is_timed ? "before_ns" : "before_value", figures_json(before));
	json_put(change, is_timed ? "after_ns" : "after_value", figures_json(after));
	return change;
}

struct ratio change_ratio(const json_t *change, const char *statistic)
{
	const json_t *intervals = json_object_get(change, "intervals");

	return ratio_from_json(json_object_get(intervals, statistic));
}

bool change_is_judged_by(const json_t *change, const char *statistic)
{
	json_t *names = json_object_get(change, "judged_by");

	for_each_member(name, names)
		if (same_text(json_string_value(name), statistic))
			return true;
	return !names;
}

static bool change_is_timed(const json_t *change)
{
	return !json_object_get(change, "before_value");
}

double change_figure(const json_t *change, const char *side, const char *statistic)
{
	auto_free char *key = must_format("%s_%s", side, change_is_timed(change) ? "ns" : "value");

	return json_get_number(json_object_get(change, key), statistic);
}

struct short_text change_figure_text(const json_t *change, const char *side, const char *statistic)
{
	return format_amount(change_figure(change, side, statistic), change_is_timed(change));
}

struct short_text format_ratio(double ratio)
{
	struct short_text text = format_figure(ratio);

	if (ratio > 1 / NOTABLE_RATIO && ratio < NOTABLE_RATIO)
		snprintf(text.text, sizeof(text.text), "%.3f", ratio);
	return text;
}
