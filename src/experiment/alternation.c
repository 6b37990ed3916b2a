#include "experiment/alternation.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"

#include <math.h>

/* The interval is looked at after each tenth more rounds, so that looking costs next to nothing. */
#define LOOK_EVERY 10
/* A difference this many times its interval's width is known well enough, however large. */
#define WIDTHS_IN_A_CLEAR_DIFFERENCE 10

struct ratio rounds_ratio(const struct rounds *rounds, size_t side)
{
	auto_free double *ratios = must_alloc(rounds->count, sizeof(*ratios));

	for (size_t round = 0; round < rounds->count; round++) {
		const double *figures = &rounds->figures.items[round * rounds->sides];

		ratios[round] = fmax(figures[side], 1) / fmax(figures[0], 1);
	}
	return ratio_estimate(ratios, rounds->count, rounds->sides - 1);
}

/* It asks how wide the interval is, and never whether it has left 1: that would invent changes. */
static bool is_tight(const struct alternation *alternation, const struct rounds *rounds)
{
	struct ratio ratio = rounds_ratio(rounds, 1);
	double width = log(ratio.high / ratio.low);
	double difference = fabs(log(ratio.estimate));

	return width < fmax(alternation->tight_width, difference / WIDTHS_IN_A_CLEAR_DIFFERENCE);
}

static void choose_order(const struct alternation *alternation, size_t round, uint64_t *seed,
			 size_t *order)
{
	for (size_t place = 0; place < alternation->sides; place++)
		order[place] = (round + place) % alternation->sides;
	for (size_t left = alternation->sides; left > 1 && !alternation->rotates; left--) {
		size_t chosen = random_below(seed, left);
		size_t last = order[left - 1];

		order[left - 1] = order[chosen];
		order[chosen] = last;
	}
}

static int run_round(const struct alternation *alternation, double budget_spent, uint64_t *seed,
		     struct rounds *rounds, struct error *error)
{
	size_t sides = alternation->sides;
	size_t round = alternation->first_round + rounds->count;
	auto_free size_t *order = must_alloc(sides, sizeof(*order));
	auto_free double *figures = must_alloc(sides, sizeof(*figures));

	choose_order(alternation, round, seed, order);
	for (size_t place = 0; place < sides; place++) {
		double done = (double)rounds->count + (double)place / (double)sides;
		double fraction = fmax(done / (double)alternation->most_rounds, budget_spent);
		struct turn turn = {order[place], round, fmin(fraction, 1)};
		int status =
			alternation->trial(alternation->context, turn, &figures[turn.side], error);

		if (status <= 0)
			return status;
	}
	for (size_t side = 0; side < sides; side++)
		*LIST_ADD(&rounds->figures) = figures[side];
	rounds->count++;
	return 1;
}

int alternation_run(const struct alternation *alternation, struct rounds *rounds,
		    struct error *error)
{
	int64_t began_ns = monotonic_ns();
	uint64_t seed = alternation->seed;
	size_t next_look = alternation->rounds_before_tight;

	*rounds = (struct rounds){.sides = alternation->sides};
	while (rounds->count < alternation->most_rounds && !rounds->converged) {
		double spent = 0;

		if (alternation->budget_ns)
			spent = (double)(monotonic_ns() - began_ns) /
				(double)alternation->budget_ns;
		if (spent >= 1 && rounds->count >= MAX(alternation->rounds_past_budget, 1))
			break;
		int status = run_round(alternation, spent, &seed, rounds, error);

		rounds->interrupted = status == 0;
		if (status <= 0)
			return status;
		if (alternation->tight_width > 0 && rounds->count >= next_look) {
			rounds->converged = is_tight(alternation, rounds);
			next_look = rounds->count + 1 + rounds->count / LOOK_EVERY;
		}
	}
	return 0;
}

void rounds_free(struct rounds *rounds)
{
	free(rounds->figures.items);
	*rounds = (struct rounds){0};
}
