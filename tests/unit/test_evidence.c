/* What experiment adopt concludes from its rounds. */
#include "noise.h"
#include "unit.h"

#define ROUNDS 12
#define TRIES 300

/* Each figure's level when isolated, over that when free. */
struct factors {
	double lost, work, probe, other_probe;
	double free_loss_ns; /* a second; 0 for a tenth of it */
};

struct fixture {
	struct gauge gauges[4];
	struct evidence evidence;
};

static void fixture_free(struct fixture *fixture)
{
	for (size_t i = 0; i < COUNT_OF(fixture->gauges); i++)
		gauge_free(&fixture->gauges[i]);
}

static void fill(struct fixture *fixture, struct factors given, size_t rounds)
{
	double factors[] = {given.lost, given.work, given.probe, given.other_probe};
	struct gauge *gauges = fixture->gauges;
	uint64_t seed = 1;

	for (size_t i = 0; i < COUNT_OF(factors); i++)
		for (size_t round = 0; round < rounds; round++)
			for (enum trial_side side = 0; side < TRIAL_SIDES; side++)
				*LIST_ADD(&gauges[i].sides[side]) = (given.free_loss_ns ?: 1e8) *
								    (side ? factors[i] ?: 1 : 1) *
								    exp(0.005 * normal(&seed));
	fixture->evidence =
		(struct evidence){rounds,
				  &gauges[0],
				  &gauges[1],
				  {&gauges[2], (size_t) !!given.probe + !!given.other_probe},
				  true};
}

static enum trial_outcome outcome_of(struct factors factors, size_t rounds)
{
	CLEANUP(fixture_free) struct fixture fixture = {0};

	fill(&fixture, factors, rounds);
	return evidence_judge(&fixture.evidence).outcome;
}

static bool stops(struct factors factors, size_t rounds)
{
	CLEANUP(fixture_free) struct fixture fixture = {0};

	fill(&fixture, factors, rounds);
	return evidence_shows_harm(&fixture.evidence);
}

#define assert_outcome(outcome, ...)                                                               \
	assert_int_equal(outcome_of((struct factors){__VA_ARGS__}, ROUNDS), OUTCOME_##outcome)

TEST(the_time_lost_decides_if_nothing_else_changes)
{
	assert_outcome(HELPS, .lost = 0.2);
	assert_outcome(HARMS, .lost = 1.2);
	assert_outcome(UNCLEAR, .lost = 1);
	assert_outcome(UNCLEAR, .lost = 0.95);
	assert_outcome(UNCLEAR, .lost = 0.2, .free_loss_ns = 5e5);
	assert_int_equal(outcome_of((struct factors){.lost = 0.2}, 7), OUTCOME_UNCLEAR);
}

TEST(a_program_that_gets_less_done_has_not_been_helped)
{
	assert_outcome(HARMS, .lost = 0.01, .work = 0.85);
	assert_outcome(HARMS, .lost = 0.01, .work = 0.5, .probe = 0.5);
	assert_outcome(UNCLEAR, .lost = 0.01, .work = 0.95);
	assert_outcome(HARMS, .work = 0.95);
	assert_outcome(UNCLEAR, .lost = 3, .work = 2);
	assert_outcome(HELPS, .lost = 2, .work = 3);
}

TEST(the_probe_overrules_the_time_lost)
{
	assert_outcome(HARMS, .lost = 0.1, .probe = 1.1);
	assert_outcome(HELPS, .lost = 3, .probe = 0.8);
	assert_outcome(HELPS, .lost = 0.1, .probe = 1);
	assert_outcome(UNCLEAR, .lost = 0.1, .probe = 0.5, .other_probe = 2);
}

TEST(only_plain_harm_stops_it_early)
{
	assert_true(stops((struct factors){.lost = 3}, 6));
	assert_true(stops((struct factors){.work = 0.5}, 6));
	assert_true(stops((struct factors){.probe = 2}, 6));
	assert_false(stops((struct factors){.lost = 3}, 5));
	assert_false(stops((struct factors){.lost = 1.2}, 6));
	assert_true(stops((struct factors){.lost = 1.2}, 15));
	assert_false(stops((struct factors){.lost = 0.1}, 15));
	assert_false(stops((struct factors){.lost = 3, .probe = 0.5}, 15));
}

TEST(equal_sides_seldom_help_or_harm)
{
	for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++)
		assert_in_range(count_outcomes(shape, ROUNDS, true, 1, TRIES), 0, TRIES / 20);
	assert_in_range(count_outcomes(&run_shapes[0], ROUNDS, false, 0.5, TRIES), TRIES * 95 / 100,
			TRIES);
}

RUN_TESTS(CASE(the_time_lost_decides_if_nothing_else_changes),
	  CASE(a_program_that_gets_less_done_has_not_been_helped),
	  CASE(the_probe_overrules_the_time_lost), CASE(only_plain_harm_stops_it_early),
	  CASE(equal_sides_seldom_help_or_harm))
