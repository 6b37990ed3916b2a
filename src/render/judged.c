#include "render/judged.h"

#include "result/missed.h"

#define MARK "counts_missed_periods"

json_t *series_as_judged(const json_t *result, const json_t *series)
{
	json_t *judged = series_with_missed(result, series);

	if (judged != series) {
		json_object_set(judged, "samples", json_object_get(series, "samples"));
		json_put(judged, MARK, json_true());
	}
	return judged;
}

double judged_missed(const json_t *judged)
{
	return json_object_get(judged, MARK) ? json_get_number(judged, "missed_periods") : 0;
}

struct short_text judged_remark(const json_t *judged)
{
	double missed = judged_missed(judged);
	struct short_text remark = {""};

	if (missed > 0)
		snprintf(remark.text, sizeof(remark.text), ", counting %.21s missed period%s",
			 COUNT_TEXT(missed), PLURAL(missed));
	return remark;
}
