#include "base/text.h"
#include "noise.h"
#include "result/missed.h"
#include "unit.h"

#define TRIES 100

static const struct {
	const struct shape *items;
	size_t count;
} all_shapes = {shapes, COUNT_OF(shapes)}, all_run_shapes = {run_shapes, COUNT_OF(run_shapes)};

static void assert_rate(const struct shape *shape, int count, int lowest, int highest)
{
	if (count < lowest || count > highest)
		fail_msg("%s: %d of %d, and not %d to %d", shape->name, count, TRIES, lowest,
			 highest);
}

/* Counted in whole numbers: the largest sum that at most 1 in 40 of the signings stay within. */
TEST(signed_rank_cuts_are_exact)
{
	static const int table[][2] = {{5, -1},	  {6, 0},    {10, 8},	  {20, 52},   {30, 137},
				       {50, 434}, {61, 672}, {100, 1955}, {200, 8444}};

	for (size_t i = 0; i < COUNT_OF(table); i++)
		assert_int_equal(signed_rank_cut((size_t)table[i][0], 0.025), table[i][1]);
	assert_in_range(signed_rank_cut(500, 0.025), 56280, 56290);
}

TEST(a_ratio_with_a_known_answer)
{
	const double ratios[] = {1, 2, 4, 8, 16, 32};
	struct ratio ratio = ratio_estimate(ratios, 6, 1);

	assert_near(ratio.estimate, sqrt(32), 1e-9);
	assert_near(ratio.low, 1, 1e-9);
	assert_near(ratio.high, 32, 1e-9);
	assert_int_equal(ratio_direction(ratio), DIRECTION_UNSURE);
	assert_true(isnan(ratio_estimate(ratios, 5, 1).low));
	assert_true(isnan(ratio_estimate(ratios, 6, 2).low));
	assert_near(normal_quantile(0.025), 1.959964, 1e-6);
}

TEST(the_interval_covers_the_truth_despite_wild_trials)
{
	uint64_t seed = 7;
	int covered = 0;

	for (int run = 0; run < 1000; run++) {
		double ratios[20];

		for (size_t i = 0; i < COUNT_OF(ratios); i++) {
			double cauchy = 0.03 * tan(M_PI * (uniform(&seed) - 0.5));

			ratios[i] = 1.47 * exp(fmax(fmin(cauchy, 3), -3));
		}
		struct ratio ratio = ratio_estimate(ratios, COUNT_OF(ratios), 1);

		covered += ratio.low <= 1.47 && ratio.high >= 1.47;
	}
	assert_in_range(covered, 980, 998);
}

TEST(two_files_of_one_shape_seldom_differ)
{
	for_each_item(shape, &all_shapes)
		assert_rate(shape, count_false_changes(shape, 1000, TRIES), 0, 5);
}

/* From the published tables of Mann and Whitney's U, at 2.5% and 0.5% to one side. */
TEST(rank_sum_cuts_are_exact)
{
	static const int table[][4] = {{3, 3, -1, -1},	 {5, 5, 2, 0},	     {6, 10, 11, 6},
				       {10, 10, 23, 16}, {20, 20, 127, 105}, {30, 30, 317, 276}};

	for (size_t i = 0; i < COUNT_OF(table); i++) {
		size_t first = (size_t)table[i][0], second = (size_t)table[i][1];

		assert_int_equal(rank_sum_cut(first, second, 0.025), table[i][2]);
		assert_int_equal(rank_sum_cut(second, first, 0.005), table[i][3]);
	}
	assert_in_range(rank_sum_cut(40, 40, 0.025), 595, 596);
}

TEST(ten_runs_show_a_doubling_and_seldom_a_change_that_is_none)
{
	for_each_item(shape, &all_run_shapes) {
		assert_rate(shape, count_slow_runs_found(shape, TRIES), 99, TRIES);
		assert_rate(shape, count_false_changes(shape, 10, TRIES), 0, 5);
	}
}

TEST(runs_that_drift_widen_the_interval)
{
	for_each_item(shape, &all_shapes)
		assert_rate(shape, count_false_changes(shape, 80, TRIES), 0, 5);
}

TEST(no_gate_passes_a_twofold_gap)
{
	for_each_item(shape, &all_shapes)
		assert_rate(shape, count_gaps_passed(shape, TRIES / 2), 0, 0);
}

TEST(a_doubled_tail_is_found)
{
	for_each_item(shape, &all_shapes)
		if (text_has_word("skewed,two equal humps,autocorrelated 0.9", shape->name, ","))
			assert_rate(shape, count_doublings_found(shape, TRIES), 95, TRIES);
}

TEST(stopping_when_tight_keeps_the_error_rate)
{
	for_each_item(shape, &all_shapes)
		assert_rate(shape, count_misses(shape, stopping_plan(shape), 1, TRIES), 0, 5);
}

TEST(many_sides_share_one_error_rate)
{
	for_each_item(shape, &all_shapes)
		assert_rate(shape, count_misses(shape, tuning_plan, 1, TRIES), 0, 5);
}

static int slower_when_second(void *context, struct trial_turn turn, double *figure,
			      struct error *error)
{
	size_t *turns = context;

	(void)turn, (void)error;
	*figure = (*turns)++ % 2 ? 1100 : 1000;
	return 1;
}

TEST(the_order_of_a_pair_is_no_difference)
{
	auto_rounds struct rounds rounds = {0};
	size_t turns = 0;
	struct alternation plan = {
		.sides = 2, .trial = slower_when_second, .context = &turns, .most_rounds = 200};
	struct error error;

	assert_int_equal(alternation_run(&plan, &rounds, &error), 0);
	assert_int_equal(turns, 400);
	assert_int_equal(ratio_direction(rounds_ratio(&rounds, 1)), DIRECTION_UNSURE);
}

TEST(a_planted_effect_ends_the_rounds_early)
{
	static const struct shape calm = {"calm", 0.02, 0, 0, 0, 1};
	uint64_t seed = 3;
	struct noisy_trials trials = {noise_start(&calm, &seed), 1.05};
	struct alternation plan = {.sides = 2,
				   .trial = noisy_trial,
				   .context = &trials,
				   .most_rounds = 1000,
				   .tight_width = 0.02,
				   .rounds_before_tight = 20};
	auto_rounds struct rounds rounds = {0};
	struct error error;

	assert_int_equal(alternation_run(&plan, &rounds, &error), 0);
	assert_true(rounds.converged);
	assert_in_range(rounds.count, 30, 100);
	assert_near(rounds_ratio(&rounds, 1).low, 1.04, 0.01);
}

/* Against the plain way, which records every missed period as it comes. */
TEST(missed_periods_count_as_late_wake_ups)
{
	uint64_t seed = 11;

	for (int run = 0; run < 20; run++) {
		auto_free struct series *seen = must_alloc(1, sizeof(*seen));
		auto_free struct series *all = must_alloc(1, sizeof(*all));
		auto_json *result = result_new("wake");
		int64_t interval_ns = 100000 + (int64_t)random_below(&seed, 1000000);
		int64_t missed = 0;

		for (int64_t number = 0; number < 2000; number++) {
			int64_t late_ns = llround(USUAL_NS * exp(3 * normal(&seed)));

			series_record(seen, number, late_ns);
			missed += late_ns / interval_ns;
			for (; late_ns >= 0; late_ns -= interval_ns)
				series_record(all, number, late_ns);
		}
		json_t *series = result_add_series(result, "seen", seen);
		const json_t *expected = result_add_series(result, "all", all);

		result_put_setting(result, "interval_ns", json_count(interval_ns));
		json_put(series, "missed_periods", json_count(missed));
		auto_json *corrected = series_with_missed(result, series);

		for (size_t i = 2; i < COUNT_OF(summary_statistics); i++)
			assert_near(series_reading(corrected, summary_statistics[i]).high,
				    series_reading(expected, summary_statistics[i]).high, 0.02);
		assert_near(json_get_number(corrected, "samples"), (double)(2000 + missed), 0.01);
	}
}

RUN_TESTS(CASE(rank_sum_cuts_are_exact),
	  CASE(ten_runs_show_a_doubling_and_seldom_a_change_that_is_none),
	  CASE(runs_that_drift_widen_the_interval), CASE(no_gate_passes_a_twofold_gap),
	  CASE(signed_rank_cuts_are_exact), CASE(a_ratio_with_a_known_answer),
	  CASE(the_interval_covers_the_truth_despite_wild_trials),
	  CASE(two_files_of_one_shape_seldom_differ), CASE(a_doubled_tail_is_found),
	  CASE(stopping_when_tight_keeps_the_error_rate), CASE(many_sides_share_one_error_rate),
	  CASE(the_order_of_a_pair_is_no_difference), CASE(a_planted_effect_ends_the_rounds_early),
	  CASE(missed_periods_count_as_late_wake_ups))
