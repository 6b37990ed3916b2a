/* Puts what the tune experiment found into a result. */
#include "experiment/findings.h"
#include "experiment/tune.h"

#include <math.h>

static const char *const verdicts[] = {
	[DIRECTION_UNSURE] = "unclear",
	[DIRECTION_ROSE] = "harms",
	[DIRECTION_FELL] = "helps",
};

static json_t *tune_json(const char *name, const char *verdict, const char *reason)
{
	json_t *tune = json_object();

	json_put(tune, "name", json_string(name));
	json_put(tune, "verdict", json_string(verdict));
	json_put(tune, "reason", json_text(reason));
	json_put(tune, "ratio", json_null());
	json_put(tune, "rounds_needed", json_null());
	return tune;
}

static json_t *tried_json(const struct tuning *tuning, const char *name, size_t side)
{
	const struct rounds *rounds = &tuning->rounds;
	struct ratio ratio = rounds_ratio(rounds, side);
	enum direction direction = ratio_direction(ratio);
	json_t *tune = tune_json(name, verdicts[direction], NULL);
	double factor = ratio_data_factor(ratio);
	double needed = ceil(factor * (double)rounds->count);

	if (isnan(ratio.low))
		needed = (double)fewest_pairs_for(tuning_count_tried(tuning));
	json_put(tune, "ratio", paired_ratio_json(ratio, rounds->count));
	if (direction == DIRECTION_UNSURE && factor != 1)
		json_put(tune, "rounds_needed", json_nanoseconds(needed));
	return tune;
}

static bool has_verdict(json_t *tunes, const char *name, enum direction direction)
{
	for_each_member(tune, tunes)
		if (same_text(json_get_text(tune, "name"), name))
			return same_text(json_get_text(tune, "verdict"), verdicts[direction]);
	return false;
}

/* The tunes that apply by default stay, unless one harms. */
static json_t *tune_line_json(json_t *tunes)
{
	auto_notes struct notes names = {0};
	auto_notes struct notes defaults = {0};
	bool default_harms = false;

	for_each_setting(tune) {
		bool harms = has_verdict(tunes, tune->name, DIRECTION_ROSE);

		if (has_verdict(tunes, tune->name, DIRECTION_FELL))
			notes_add(&names, "%s", tune->name);
		if (tune->use == USE_FREE_TUNE && !harms)
			notes_add(&defaults, "%s", tune->name);
		default_harms |= tune->use == USE_FREE_TUNE && harms;
	}
	if (default_harms || !names.count)
		notes_extend(&names, &defaults);
	auto_free char *list = notes_join(&names, ", ");

	return json_printf("tune = %s%s", default_harms ? TUNES_NONE ", " : "", list);
}

static void add_series(json_t *result, const struct tuning *tuning)
{
	for (size_t side = 0; side < tuning->rounds.sides; side++) {
		const struct scenario *scenario = &tuning->scenarios[side];

		if (!scenario->rounds)
			continue;
		json_t *series = result_add_scenario(result, scenario);

		if (!tuning->programs->worker && tuning->programs->settings.interval_ns)
			json_put(series, "missed_periods", json_count(scenario->missed));
	}
}

void result_add_tuning(json_t *result, const struct tuning *tuning)
{
	json_t *tunes = json_array();
	size_t side = 0;

	add_series(result, tuning);
	for_each_item(candidate, &tuning->candidates) {
		const char *name = candidate->tune->name;

		if (candidate->skipped)
			json_push(tunes, tune_json(name, "skipped", candidate->skipped));
		else
			json_push(tunes, tried_json(tuning, name, ++side));
	}
	json_put(result, "tunes", tunes);
	json_put(result, "tune_line", tune_line_json(tunes));
}
