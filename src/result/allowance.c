#include "result/allowance.h"

#include "result/change.h"
#include "result/compare.h"
#include "result/percentile.h"

#include <math.h>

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

bool allowance_applies_to(const json_t *result)
{
	const json_t *first = json_array_get(json_object_get(result, "changes"), 0);

	return result_is(result, "compare") || json_object_get(first, "intervals");
}

static void check_ratio(struct growth_check *check, struct ratio ratio)
{
	check->is_exceeded |= ratio.low > check->allowed_ratio;
	check->is_open |= !(ratio.high <= check->allowed_ratio);
}

bool allowance_apply(double share, json_t *result)
{
	struct growth_check check = {.allowed_ratio = 1 + share};
	const char *state = "held";

	if (result_is(result, "compare"))
		check_ratio(&check, ratio_from_json(json_object_get(result, "ratio")));
	for_each_member(change, json_object_get(result, "changes"))
		for (const struct statistic *each = percentile_statistics; each->name; each++)
			check_ratio(&check, change_ratio(change, each->name));
	if (check.is_open)
		state = "unknown";
	if (check.is_exceeded)
		state = "exceeded";
	json_t *record = json_object();

	json_put(record, "limit", json_real(share));
	json_put(record, "state", json_string(state));
	json_put(result, "max_change", record);
	return !check.is_exceeded;
}
