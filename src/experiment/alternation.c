#include "experiment/alternation.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"
#include "result/change.h"

#include <math.h>

/* The interval is looked at after each tenth more rounds, so that looking costs next to nothing. */
#define LOOK_EVERY 10
/* A difference this many times its interval's width is known well enough, however large. */
#define WIDTHS_IN_A_CLEAR_DIFFERENCE 10
#define MOST_ROUNDS_DRAWN 64

/* The order of the next few rounds, drawn ahead so that a trial can be told what follows it. */
struct schedule {
	uint64_t seed;
	size_t *sides;
	size_t count, next;
};

struct ratio rounds_ratio(const struct rounds *rounds, size_t side)
{
	auto_free double *ratios = must_alloc(rounds->count, sizeof(*ratios));

	for (size_t round = 0; round < rounds->count; round++) {
		const double *figures = &rounds->figures.items[round * rounds->sides];

		ratios[round] = fmax(figures[side], 1) / fmax(figures[0], 1);
	}
	return ratio_estimate(ratios, rounds->count, rounds->sides - 1);
}

bool ratio_is_tight(struct ratio ratio, double tight_width)
{
	double width = log(ratio.high / ratio.low);
	double difference = fabs(log(ratio.estimate));

	return width < fmax(tight_width, difference / WIDTHS_IN_A_CLEAR_DIFFERENCE);
}

static bool is_tight(const struct alternation *alternation, const struct rounds *rounds)
{
	if (alternation->is_tight)
		return alternation->is_tight(alternation->context);
	return ratio_is_tight(rounds_ratio(rounds, 1), alternation->tight_width);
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

/* It draws no further than end_round, where the trials may end. */
static void draw_rounds(const struct alternation *alternation, size_t round, size_t end_round,
			struct schedule *schedule)
{
	end_round = MIN(end_round, round + MOST_ROUNDS_DRAWN);
	schedule->count = 0;
	schedule->next = 0;
	do {
		choose_order(alternation, alternation->first_round + round, &schedule->seed,
			     &schedule->sides[schedule->count]);
		schedule->count += alternation->sides;
		round++;
	} while (round < end_round);
}

static int run_round(const struct alternation *alternation, double budget_spent,
		     struct schedule *schedule, struct rounds *rounds, struct error *error)
{
	size_t sides = alternation->sides;
	auto_free double *figures = must_alloc(sides, sizeof(*figures));

	for (size_t place = 0; place < sides; place++) {
		double done = (double)rounds->count + (double)place / (double)sides;
		double fraction = fmax(done / (double)alternation->most_rounds, budget_spent);
		size_t side = schedule->sides[schedule->next++];
		struct trial_turn turn = {
			.side = side,
			.round = alternation->first_round + rounds->count,
			.fraction = fmin(fraction, 1),
			.following = &schedule->sides[schedule->next],
			.following_count = schedule->count - schedule->next,
		};
		int status = alternation->trial(alternation->context, turn, &figures[side], error);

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
	auto_free size_t *drawn =
		must_alloc(MOST_ROUNDS_DRAWN * alternation->sides, sizeof(*drawn));
	struct schedule schedule = {.seed = alternation->seed, .sides = drawn};
	size_t next_look =
		alternation->tight_width > 0 ? alternation->rounds_before_tight : SIZE_MAX;

	*rounds = (struct rounds){.sides = alternation->sides};
	while (rounds->count < alternation->most_rounds && !rounds->converged) {
		double spent = 0;

		if (alternation->budget_ns)
			spent = (double)(monotonic_ns() - began_ns) /
				(double)alternation->budget_ns;
		if (spent >= 1 && rounds->count >= MAX(alternation->rounds_past_budget, 1))
			break;
		if (schedule.next == schedule.count)
			draw_rounds(alternation, rounds->count,
				    MIN(next_look, alternation->most_rounds), &schedule);
		int status = run_round(alternation, spent, &schedule, rounds, error);

		rounds->interrupted = status == 0;
		if (status <= 0)
			return status;
		if (alternation->must_stop && alternation->must_stop(alternation->context))
			break;
		if (rounds->count >= next_look) {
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

json_t *paired_ratio_json(struct ratio ratio, size_t pairs)
{
	json_t *object = ratio_to_json(ratio);

	json_put(object, "pairs", json_count((int64_t)pairs));
	return object;
}
