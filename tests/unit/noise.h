/* Seeded samples in the shapes that latencies have, for the tests and the benchmark of verdicts. */
#pragma once

#include "base/alloc.h"
#include "base/random.h"
#include "experiment/evidence.h"
#include "result/change.h"
#include "result/compare.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define USUAL_NS 50000

struct shape {
	const char *name;
	double spread;	    /* of the logarithm */
	double memory;	    /* the correlation of neighbours */
	double slow_share;  /* of a second hump, 5 times slower */
	double slow_length; /* of a spell in it, on average; 0 if it comes at random */
	double grain_ns;    /* that the samples are rounded to */
};

static const struct shape shapes[] = {
	{"skewed", 0.5, 0, 0, 0, 1},
	{"very skewed", 1, 0, 0, 0, 1},
	{"rounded", 0.3, 0, 0, 0, 10000},
	{"two equal humps", 0.1, 0, 0.5, 0, 1},
	{"a hump at p99", 0.1, 0, 0.01, 0, 1},
	{"autocorrelated 0.9", 0.5, 0.9, 0, 0, 1},
	{"autocorrelated 0.95", 0.5, 0.95, 0, 0, 1},
	{"autocorrelated 0.99", 0.5, 0.99, 0, 0, 1},
	{"slow spells of 20", 0.1, 0, 0.05, 20, 1},
};

/* Whole runs of a program vary less than latencies do. */
static const struct shape run_shapes[] = {
	{"steady", 0.02, 0, 0, 0, 1},
	{"noisy", 0.1, 0, 0, 0, 1},
	{"very noisy", 0.2, 0, 0, 0, 1},
	{"noisy and rounded", 0.1, 0, 0, 0, 10000},
	{"one in 30 is slow", 0.05, 0, 1.0 / 30, 0, 1},
};

struct noise {
	const struct shape *shape;
	uint64_t *seed;
	double level;
	bool is_slow;
};

static inline double uniform(uint64_t *seed)
{
	return ((double)(random_next(seed) >> 11) + 0.5) * 0x1p-53;
}

static inline double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

static inline struct noise noise_start(const struct shape *shape, uint64_t *seed)
{
	double level = normal(seed);

	return (struct noise){shape, seed, level, uniform(seed) < shape->slow_share};
}

static inline double noise_next(struct noise *noise)
{
	const struct shape *shape = noise->shape;
	double fresh = sqrt(1 - shape->memory * shape->memory);
	double redrawn = 1;

	if (shape->slow_length > 0)
		redrawn = 1 / (shape->slow_length * (1 - shape->slow_share));
	noise->level = shape->memory * noise->level + fresh * normal(noise->seed);
	if (uniform(noise->seed) < redrawn)
		noise->is_slow = uniform(noise->seed) < shape->slow_share;
	double ns = USUAL_NS * exp(shape->spread * noise->level) * (noise->is_slow ? 5 : 1);

	return round(ns / shape->grain_ns) * shape->grain_ns;
}

/* Samples above from_ns are multiplied by factor. */
struct slowdown {
	double from_ns, factor;
};

static inline json_t *noise_result(const struct shape *shape, uint64_t *seed, int64_t count,
				   struct slowdown slowdown)
{
	auto_free struct series *series = must_alloc(1, sizeof(*series));
	struct noise noise = noise_start(shape, seed);
	json_t *result = result_new("samples");

	for (int64_t number = 0; number < count; number++) {
		double ns = noise_next(&noise);

		series_record(series, number,
			      llround(ns > slowdown.from_ns ? ns * slowdown.factor : ns));
	}
	result_add_series(result, "noise", series);
	return result;
}

/* What report makes of two files of this shape. */
static inline json_t *noise_report(const struct shape *shape, uint64_t *seed, int64_t count,
				   struct slowdown slowdown)
{
	auto_json *results = json_array();

	json_push(results, noise_result(shape, seed, count, (struct slowdown){0, 1}));
	json_push(results, noise_result(shape, seed, count, slowdown));
	return results_combine(results, (char *[]){"before", "after"});
}

static inline enum direction report_direction(const json_t *report, const char *statistic)
{
	const json_t *change = json_array_get(json_object_get(report, "changes"), 0);

	return ratio_direction(change_ratio(change, statistic));
}

/* In how many of the tries any statistic was said to have changed, where none had. */
static inline int count_false_changes(const struct shape *shape, int64_t samples, int tries)
{
	uint64_t seed = (uint64_t)samples;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		auto_json *report = noise_report(shape, &seed, samples, (struct slowdown){0, 1});
		bool saved_values = false;

		for (size_t i = 0; i < COUNT_OF(summary_statistics); i++)
			saved_values |=
				report_direction(report, summary_statistics[i]) != DIRECTION_UNSURE;
		count += saved_values;
	}
	return count;
}

/* In how many a doubling of p99 was found, in 10,000 samples whose median stayed. */
static inline int count_doublings_found(const struct shape *shape, int tries)
{
	struct slowdown doubling = {USUAL_NS * exp(shape->spread), 2};
	uint64_t seed = 1;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		auto_json *report = noise_report(shape, &seed, 10000, doubling);

		count += report_direction(report, "p99") == DIRECTION_ROSE;
	}
	return count;
}

static inline bool fails_gate(json_t *report)
{
	allowance_apply(0.05, false, report);
	return allowance_is_broken(report);
}

/* In how many --max-change 5% failed 10 runs that were all twice as slow as 10 others. */
static inline int count_slow_runs_found(const struct shape *shape, int tries)
{
	uint64_t seed = 2;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		auto_json *report = noise_report(shape, &seed, 10, (struct slowdown){0, 2});

		count += fails_gate(report);
	}
	return count;
}

/* In how many it passed, though every new sample was just over twice every old one. */
static inline int count_gaps_passed(const struct shape *shape, int tries)
{
	static const int64_t sizes[] = {6, 7, 8, 10, 15, 30, 99, 100, 300, 2000};
	uint64_t seed = 3;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		int64_t new_size = sizes[random_below(&seed, COUNT_OF(sizes))];
		uint64_t same_seed = random_next(&seed);
		uint64_t copy = same_seed;
		auto_json *results = json_array();
		auto_json *unscaled = noise_result(shape, &copy, new_size, (struct slowdown){0, 1});
		json_t *old =
			noise_result(shape, &seed, sizes[random_below(&seed, COUNT_OF(sizes))],
				     (struct slowdown){0, 1});
		double longest = series_reading(json_array_get(result_series(old), 0), "max").high;
		double shortest =
			series_reading(json_array_get(result_series(unscaled), 0), "min").high;

		json_push(results, old);
		json_push(results,
			  noise_result(shape, &same_seed, new_size,
				       (struct slowdown){0, (2 * longest + 1) / shortest}));
		auto_json *report = results_combine(results, (char *[]){"before", "after"});

		count += !fails_gate(report);
	}
	return count;
}

struct noisy_trials {
	struct noise noise;
	double factor; /* of side 1 */
};

static inline int noisy_trial(void *context, struct trial_turn turn, double *figure,
			      struct error *error)
{
	struct noisy_trials *trials = context;

	(void)error;
	*figure = noise_next(&trials->noise) * (turn.side == 1 ? trials->factor : 1);
	return 1;
}

/* In how many tries of this plan any side's interval missed the truth. */
static inline int count_misses(const struct shape *shape, struct alternation plan, double factor,
			       int tries)
{
	uint64_t seed = plan.sides;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		struct noisy_trials trials = {noise_start(shape, &seed), factor};
		auto_rounds struct rounds rounds = {0};
		struct error error;
		bool misses = false;

		plan.trial = noisy_trial;
		plan.context = &trials;
		plan.seed = random_next(&seed);
		alternation_run(&plan, &rounds, &error);
		for (size_t side = 1; side < plan.sides; side++) {
			struct ratio ratio = rounds_ratio(&rounds, side);
			double truth = side == 1 ? factor : 1;

			misses |= ratio.low > truth * (1 + 1e-9) || ratio.high < truth * (1 - 1e-9);
		}
		count += misses;
	}
	return count;
}

/* As compare stops, but at a width that these shapes reach, so that the rule is what ends it. */
static inline struct alternation stopping_plan(const struct shape *shape)
{
	return (struct alternation){.sides = 2,
				    .most_rounds = 200,
				    .tight_width = shape->spread * sqrt(1 - shape->memory),
				    .rounds_before_tight = 12};
}

/* As experiment tune runs by default, with eight tunes. */
static const struct alternation tuning_plan = {.sides = 9, .most_rounds = 12};

/* experiment adopt, on a program whose time lost, work done and probe each have such noise. */

#define NOISY_GAUGES 3
/* So that every change is large enough to matter. */
#define NOISY_LOSS_FACTOR 2000

struct noisy_adoption {
	struct noise noises[NOISY_GAUGES];
	struct gauge gauges[NOISY_GAUGES];
	double loss_factor; /* when isolated */
	struct evidence evidence;
};

static inline int noisy_adoption_trial(void *context, struct trial_turn turn, double *figure,
				       struct error *error)
{
	struct noisy_adoption *adoption = context;
	double factor = turn.side == SIDE_ISOLATED ? adoption->loss_factor : 1;

	(void)error;
	for (size_t i = 0; i < NOISY_GAUGES; i++) {
		*figure = fmax(noise_next(&adoption->noises[i]), 1) * NOISY_LOSS_FACTOR *
			  (i ? 1 : factor);
		*LIST_ADD(&adoption->gauges[i].sides[turn.side]) = *figure;
	}
	adoption->evidence.rounds = turn.round + 1;
	return 1;
}

static inline bool noisy_adoption_harms(void *context)
{
	return evidence_shows_harm(&((struct noisy_adoption *)context)->evidence);
}

/* In how many tries the outcome was not "unclear". It stops early or goes on, as the command does.
 */
static inline int count_outcomes(const struct shape *shape, size_t rounds, bool has_probe,
				 double loss_factor, int tries)
{
	uint64_t seed = rounds;
	int count = 0;

	for (int try = 0; try < tries; try++) {
		struct noisy_adoption adoption = {.loss_factor = loss_factor};
		struct gauge *gauges = adoption.gauges;
		struct alternation plan = {TRIAL_SIDES,
					   noisy_adoption_trial,
					   &adoption,
					   random_next(&seed),
					   .most_rounds = rounds,
					   .must_stop = noisy_adoption_harms};
		auto_rounds struct rounds made = {0};
		struct error error;

		adoption.evidence =
			(struct evidence){0, &gauges[0], &gauges[1], {&gauges[2], has_probe}, true};
		for (size_t i = 0; i < NOISY_GAUGES; i++)
			adoption.noises[i] = noise_start(shape, &seed);
		alternation_run(&plan, &made, &error);
		if (evidence_wants_more(&adoption.evidence)) {
			plan.first_round = rounds;
			plan.seed = random_next(&seed);
			rounds_free(&made);
			alternation_run(&plan, &made, &error);
		}
		count += evidence_judge(&adoption.evidence).outcome != OUTCOME_UNCLEAR;
		for (size_t i = 0; i < NOISY_GAUGES; i++)
			gauge_free(&gauges[i]);
	}
	return count;
}
