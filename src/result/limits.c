#include "result/limits.h"

#include "base/alloc.h"
#include "base/text.h"
#include "result/label.h"
#include "result/percentile.h"

#include <math.h>

int limits_parse(const char *text, struct limits *limits, struct error *error)
{
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = text_trim(strsep(&value, "="));
		struct limit *limit = &limits->items[limits->count];

		if (limits->count == COUNT_OF(limits->items))
			return fail_input(error, "at most %zu limits can be given.", limits->count);
		if (!value || strlen(name) >= sizeof(limit->statistic) ||
		    (isnan(percentile_of_name(name)) && !text_has_word("min mean max", name, " ")))
			return fail_input(error,
					  "'%.60s' is not a limit such as p99.9=20us. Name min, "
					  "mean, max or a percentile, then '=' and a time.",
					  name);
		if (parse_duration(text_trim(value), &limit->ns, error) < 0)
			return -1;
		snprintf(limit->statistic, sizeof(limit->statistic), "%s", name);
		limits->count++;
	}
	return 0;
}

bool limits_apply(const struct limits *limits, json_t *result)
{
	auto_json *checks = json_array();
	bool all_held = json_array_size(result_series(result)) > 0;

	if (!limits->count)
		return true;
	for_each_member(series, result_series(result)) {
		auto_free char *label = series_label(series);

		for (const struct limit *limit = limits->items;
		     limit < limits->items + limits->count; limit++) {
			struct reading reading = series_reading(series, limit->statistic);
			bool held = reading.high <= (double)limit->ns;
			const char *state = held			      ? "held"
					    : reading.low > (double)limit->ns ? "exceeded"
									      : "unknown";

			json_push(checks,
				  json_pack("{sosssososs}", "series", json_text(label), "statistic",
					    limit->statistic, "limit_ns", json_count(limit->ns),
					    "value_ns", json_nanoseconds(reading_value(reading)),
					    "state", state));
			all_held = all_held && held;
		}
	}
	json_object_set(result, "limits", checks);
	return all_held;
}
