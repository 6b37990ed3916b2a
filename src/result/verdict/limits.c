/* Parses --limit and --max-change, and checks a result against them. */
#include "base/alloc.h"
#include "base/text.h"
#include "result/change.h"
#include "result/kind.h"
#include "result/label.h"
#include "result/missed.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define LONGEST_STALL "stall"

static bool is_statistic(const char *name)
{
	return !isnan(percentile_of_name(name)) ||
	       text_has_word("min mean max " LONGEST_STALL, name, " ");
}

/* It cuts text up. */
static int parse_limit(char *text, struct limit *limit, struct error *error)
{
	char *value = text;
	const char *name = text_trim(strsep(&value, "="));

	if (!value || strlen(name) >= sizeof(limit->statistic) || !is_statistic(name))
		return fail_input(error,
				  "'%.60s' is not a limit such as p99.9=20us. Name min, "
				  "mean, max, stall or a percentile, then '=' and a time.",
				  name);
	if (parse_duration(text_trim(value), &limit->ns, error) < 0)
		return -1;
	snprintf(limit->statistic, sizeof(limit->statistic), "%s", name);
	return 0;
}

int limits_parse(const char *text, struct limits *limits, struct error *error)
{
	auto_free char *copy = must_copy(text);
	char *rest = copy;

	while (rest) {
		char *item = strsep(&rest, ",");

		if (limits->count == COUNT_OF(limits->items))
			return fail_input(error, "at most %zu limits can be given.", limits->count);
		if (parse_limit(item, &limits->items[limits->count], error) < 0)
			return -1;
		limits->count++;
	}
	return 0;
}

/* A freeze counts as one. */
static struct reading longest_stall(const json_t *series)
{
	const json_t *stall = json_array_get(json_object_get(series, "stalls"), 0);
	double ns = fmax(json_get_number(stall, "length_ns"),
			 json_get_number(series, "longest_freeze_ns"));

	if (stall || ns > 0)
		return (struct reading){READING_KNOWN, ns, ns};
	if (json_get_number(series, "stall_count") == 0)
		return (struct reading){READING_AT_MOST, 0,
					json_get_number(series, "threshold_ns")};
	return (struct reading){READING_UNAVAILABLE, NAN, NAN};
}

/* Without a sample beyond it, a percentile is only the maximum under another name. */
static bool has_too_few_samples(const json_t *series, const char *statistic)
{
	double percent = percentile_of_name(statistic);
	double samples = json_get_number(series, "samples");

	return percent < 100 && samples > 0 && percentile_rank(samples, percent) >= samples;
}

/* What the samples leave open: all of the bucket that a percentile is shown as the middle of. */
static struct reading range_of(const json_t *series, const char *statistic, struct reading reading)
{
	double percent = percentile_of_name(statistic);
	double samples = series_histogram_total(series);
	struct reading bound = series_bound(series, statistic);

	if (bound.kind != READING_UNAVAILABLE)
		return bound;
	if (isnan(percent) || samples == 0)
		return reading;
	struct bucket bucket = series_bucket_at(series, percentile_rank(samples, percent));

	return (struct reading){bucket.kind, bucket.low, bucket.high};
}

/* Why a limit that was not exceeded cannot be said to hold; or NULL. */
static const char *doubt_about(const struct limit *limit, const json_t *origin,
			       const json_t *series, struct reading range)
{
	if (range.kind == READING_UNAVAILABLE)
		return "that figure is unavailable";
	if (range.high > (double)limit->ns)
		return "the figure is known only as a range, which the limit lies in";
	if (json_is_true(json_object_get(origin, "interrupted")))
		return "the run was cut short";
	if (series_is_thread(series) && json_get_number(series, "lost_events") > 0)
		return "events were lost";
	if (result_missed_events(origin))
		return "rtla missed events";
	if (has_too_few_samples(series, limit->statistic))
		return "there are too few samples for that percentile";
	return NULL;
}

static json_t *check_json(const struct limit *limit, const json_t *origin, const json_t *series)
{
	bool is_of_stalls = same_text(limit->statistic, LONGEST_STALL);
	struct reading reading =
		is_of_stalls ? longest_stall(series) : series_reading(series, limit->statistic);
	struct reading range = range_of(series, limit->statistic, reading);
	const char *doubt = doubt_about(limit, origin, series, range);
	const char *state = doubt ? "unknown" : "held";
	auto_free char *label = series_label(series);
	json_t *check = json_object();

	if (range.low > (double)limit->ns) {
		state = "exceeded";
		doubt = NULL;
	}
	json_put(check, "series", json_text(label));
	json_put(check, "statistic", json_string(limit->statistic));
	json_put(check, "limit_ns", json_count(limit->ns));
	json_put(check, "value_ns", json_nanoseconds(reading_value(reading)));
	json_put(check, "state", json_string(state));
	json_put(check, "reason", json_text(doubt));
	return check;
}

/* A traced thread that woke too seldom for the statistic, and never late, does not decide. */
static bool is_exempt(const struct limit *limit, const json_t *series)
{
	if (!series_is_thread(series) || same_text(limit->statistic, LONGEST_STALL))
		return false;
	if (json_get_number(series, "lost_events") != 0)
		return false;
	if (json_get_number(series, "samples") == 0)
		return true;
	return has_too_few_samples(series, limit->statistic) &&
	       series_reading(series, "max").high <= (double)limit->ns;
}

static bool exempts_all(const struct limit *limit, const json_t *result)
{
	for_each_member(series, result_series(result))
		if (!is_exempt(limit, series))
			return false;
	return true;
}

bool limits_apply(const struct limits *limits, json_t *result)
{
	auto_json *checks = json_array();
	bool all_held = json_array_size(result_series(result)) > 0;

	if (!limits->count)
		return true;
	for_each_member(series, result_series(result)) {
		auto_json *corrected = series_with_missed(result, series);

		for_each_item(limit, limits) {
			/* A limit that applies to nothing must not pass in silence. */
			if (is_exempt(limit, series) &&
			    (series_index || !exempts_all(limit, result)))
				continue;
			json_t *check = check_json(limit, series_origin(result, series), corrected);

			all_held &= same_text(json_get_text(check, "state"), "held");
			json_push(checks, check);
		}
	}
	json_object_set(result, "limits", checks);
	return all_held;
}

struct growth_check {
	double allowed_ratio;
	bool is_exceeded, is_open;
};

int allowance_parse(const char *text, double *share, struct error *error)
{
	char *end;
	double percent = strtod(text, &end);
	bool is_plain_number = end > text && end == text + strspn(text, "0123456789.");

	if (!is_plain_number || !isfinite(percent) || !same_text(end + strspn(end, " "), "%"))
		return fail_input(error, "'%.60s' is not a percentage such as 5%% or 2.5%%.", text);
	*share = percent / 100;
	return 0;
}

static const json_t *paired_ratio_of(const json_t *result)
{
	return kind_of(result).ratios == RATIOS_OF_PAIRS ? json_object_get(result, "ratio") : NULL;
}

bool allowance_applies_to(const json_t *result)
{
	const json_t *first = json_array_get(json_object_get(result, "changes"), 0);

	return paired_ratio_of(result) || json_object_get(first, "intervals");
}

/* A ratio that the samples cannot carry may show a regression, but need not rule one out. */
static void check_ratio(struct growth_check *check, struct ratio ratio, bool must_hold)
{
	check->is_exceeded |= ratio.low > check->allowed_ratio;
	check->is_open |= must_hold && !(ratio.high <= check->allowed_ratio);
}

void allowance_apply(double share, bool is_strict, json_t *result)
{
	struct growth_check check = {1 + share, .is_open = !allowance_applies_to(result)};
	const char *state = "held";

	if (paired_ratio_of(result))
		check_ratio(&check, ratio_from_json(paired_ratio_of(result)), true);
	for_each_member(ratio, json_object_get(result, "metric_ratios"))
		check_ratio(&check, ratio_from_json(ratio), true);
	for_each_member(change, json_object_get(result, "changes"))
		for (const struct statistic *each = percentile_statistics; each->name; each++)
			check_ratio(&check, change_ratio(change, each->name),
				    change_is_judged_by(change, each->name));
	/* A benchmark that now fails is gone too. */
	check.is_open |= result_missed_events(result) || json_object_get(result, "gone_series");
	if (check.is_open)
		state = "unknown";
	if (check.is_exceeded)
		state = "exceeded";
	json_t *record = json_object();

	json_put(record, "limit", json_real(share));
	json_put(record, "state", json_string(state));
	if (is_strict)
		json_put(record, "strict", json_true());
	json_put(result, "max_change", record);
}

bool allowance_is_broken(const json_t *result)
{
	const json_t *record = json_object_get(result, "max_change");
	const char *state = json_get_text(record, "state");

	if (json_is_true(json_object_get(record, "strict")))
		return !same_text(state, "held");
	return same_text(state, "exceeded");
}
