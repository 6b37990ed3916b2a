#include "result/limits.h"

#include "base/alloc.h"
#include "base/text.h"
#include "result/label.h"
#include "result/percentile.h"

#include <math.h>

#define LONGEST_STALL "stall"

int limits_parse(const char *text, struct limits *limits, struct error *error)
{
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = text_trim(strsep(&value, "="));
		struct limit *limit = &limits->items[limits->count];

		if (limits->count == COUNT_OF(limits->items))
			return fail_input(error, "at most %zu limits can be given.", limits->count);
		if (!value || strlen(name) >= sizeof(limit->statistic) ||
		    (isnan(percentile_of_name(name)) &&
		     !text_has_word("min mean max " LONGEST_STALL, name, " ")))
			return fail_input(error,
					  "'%.60s' is not a limit such as p99.9=20us. Name min, "
					  "mean, max, stall or a percentile, then '=' and a time.",
					  name);
		if (parse_duration(text_trim(value), &limit->ns, error) < 0)
			return -1;
		snprintf(limit->statistic, sizeof(limit->statistic), "%s", name);
		limits->count++;
	}
	return 0;
}

/* A thread that was traced, and never slept, has no wake-up latency to be held to a limit. */
static bool is_exempt(const json_t *series, const char *statistic)
{
	return series_is_thread(series) && !same_text(statistic, LONGEST_STALL) &&
	       json_get_number(series, "samples") == 0 &&
	       json_get_number(series, "lost_events") == 0;
}

static struct reading longest_stall(const json_t *series)
{
	const json_t *stall = json_array_get(json_object_get(series, "stalls"), 0);
	double ns = json_get_number(stall, "length_ns");

	if (stall)
		return (struct reading){READING_KNOWN, ns, ns};
	if (json_get_number(series, "stall_count") == 0)
		return (struct reading){READING_AT_MOST, 0,
					json_get_number(series, "threshold_ns")};
	return (struct reading){READING_UNAVAILABLE, NAN, NAN};
}

static const char *state_of(const json_t *series, struct reading reading, int64_t limit_ns)
{
	bool has_gaps = series_is_thread(series) && json_get_number(series, "lost_events") > 0;

	if (reading.low > (double)limit_ns)
		return "exceeded";
	return reading.high <= (double)limit_ns && !has_gaps ? "held" : "unknown";
}

/* Whether it held. */
static bool check(const struct limit *limit, const json_t *series, json_t *checks)
{
	bool is_of_stalls = same_text(limit->statistic, LONGEST_STALL);
	struct reading reading =
		is_of_stalls ? longest_stall(series) : series_reading(series, limit->statistic);
	const char *state = state_of(series, reading, limit->ns);
	auto_free char *label = series_label(series);
	json_t *entry = json_object();

	json_put(entry, "series", json_text(label));
	json_put(entry, "statistic", json_string(limit->statistic));
	json_put(entry, "limit_ns", json_count(limit->ns));
	json_put(entry, "value_ns", json_nanoseconds(reading_value(reading)));
	json_put(entry, "state", json_string(state));
	json_push(checks, entry);
	return same_text(state, "held");
}

static bool exempts_all(const struct limit *limit, const json_t *result)
{
	for_each_member(series, result_series(result))
		if (!is_exempt(series, limit->statistic))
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
		for (const struct limit *limit = limits->items;
		     limit < limits->items + limits->count; limit++) {
			/* A limit that applies to nothing must not pass in silence. */
			if (is_exempt(series, limit->statistic) &&
			    (series_index || !exempts_all(limit, result)))
				continue;
			all_held &= check(limit, series, checks);
		}
	}
	json_object_set(result, "limits", checks);
	return all_held;
}
