#include "result/allowance.h"

#include "result/change.h"
#include "result/compare.h"
#include "result/percentile.h"

#include <math.h>

struct tally {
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

static void add_to_tally(struct tally *tally, struct ratio ratio)
{
	tally->is_exceeded |= ratio.low > tally->allowed_ratio;
	tally->is_open |= !(ratio.high <= tally->allowed_ratio);
}

bool allowance_apply(double share, json_t *result)
{
	struct tally tally = {.allowed_ratio = 1 + share};
	const char *state = "held";

	if (result_is(result, "compare"))
		add_to_tally(&tally, ratio_from_json(json_object_get(result, "ratio")));
	for_each_member(change, json_object_get(result, "changes"))
		for (const struct statistic *each = percentile_statistics; each->name; each++)
			add_to_tally(&tally, change_ratio(change, each->name));
	if (tally.is_open)
		state = "unknown";
	if (tally.is_exceeded)
		state = "exceeded";
	json_put(result, "max_change", json_pack("{s:f, s:s}", "limit", share, "state", state));
	return !tally.is_exceeded;
}
