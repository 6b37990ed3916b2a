#include "experiment/migrate.h"

#include "base/alloc.h"
#include "base/units.h"
#include "experiment/alternation.h"

#include <math.h>

#define WIDEST_INTERVAL 0.10
#define MOST_PAIRS 400

/* Every other pair has the CPUs the other way round, in case one of them is the faster. */
static struct trial_plan plan_for_pair(const struct comparison_plan *plan, enum side side,
				       size_t pair)
{
	const int *both = plan->sides[SIDE_OTHER].cpus;
	struct trial_plan trial = plan->sides[side];

	if (pair % 2 == 0 || plan->first_pass_only)
		return trial;
	for (int i = 0; i < 2; i++)
		trial.cpus[i] = trial.cpus[i] == both[0] ? both[1] : both[0];
	return trial;
}

struct pairing {
	const struct comparison_plan *plan;
	const struct progress *progress;
	struct comparison *comparison;
};

static int run_trial(void *context, struct turn turn, double *figure, struct error *error)
{
	const struct pairing *pairing = context;
	const struct comparison_plan *plan = pairing->plan;
	struct trials *sides = pairing->comparison->sides;
	const struct trials *opposite = &sides[turn.side == SIDE_BASE ? SIDE_OTHER : SIDE_BASE];
	struct trial_plan trial_plan = plan_for_pair(plan, (enum side)turn.side, turn.round);
	struct progress_report report = {
		.label = plan->label,
		.fraction = plan->progress_from +
			    turn.fraction * (plan->progress_to - plan->progress_from),
	};
	struct trial trial;
	int status = trial_run(&trial_plan, pairing->progress, &report, &trial, error);

	if (status <= 0)
		return status;
	if (opposite->count > turn.round && opposite->items[turn.round].checksum != trial.checksum)
		return fail(error, "two trials of the same work gave different checksums. Suspect "
				   "this machine's memory.");
	*LIST_ADD(&sides[turn.side]) = trial;
	*figure = plan->first_pass_only ? trial.curve[0] : trial.elapsed;
	return 1;
}

int comparison_run(const struct comparison_plan *plan, const struct progress *progress,
		   struct comparison *comparison, struct error *error)
{
	struct pairing pairing = {plan, progress, comparison};
	struct alternation alternation = {
		.sides = SIDES,
		.trial = run_trial,
		.context = &pairing,
		.seed = (uint64_t)monotonic_ns(),
		.most_rounds = MOST_PAIRS,
		.budget_ns = plan->budget_ns,
		.rounds_past_budget = plan->budget_yields ? plan->fewest_pairs : 1,
		.tight_width = WIDEST_INTERVAL,
		.rounds_before_tight = plan->fewest_pairs,
	};
	auto_rounds struct rounds rounds = {0};

	*comparison = (struct comparison){0};
	if (alternation_run(&alternation, &rounds, error) < 0)
		return -1;
	for (enum side side = 0; side < SIDES; side++)
		comparison->sides[side].count = rounds.count;
	comparison->ratio = rounds_ratio(&rounds, SIDE_OTHER);
	comparison->converged = rounds.converged;
	comparison->interrupted = rounds.interrupted;
	return 0;
}

void comparison_free(struct comparison *comparison)
{
	for (enum side side = 0; side < SIDES; side++)
		free(comparison->sides[side].items);
}

double trials_median_at(const struct trials *trials, size_t offset)
{
	auto_free double *values = must_alloc(trials->count, sizeof(*values));
	size_t count = 0;

	for_each_item(trial, trials) {
		memcpy(&values[count], (const char *)trial + offset, sizeof(*values));
		if (!isnan(values[count]))
			count++;
	}
	return median(values, count);
}

struct migration_cost migration_cost(const struct trials *migrating, int64_t interval)
{
	struct migration_cost cost = {.move = TRIALS_MEDIAN(migrating, move),
				      .warm_pass = TRIALS_MEDIAN(migrating, warm_pass)};
	auto_free double *excess = must_alloc(migrating->count, sizeof(*excess));
	auto_free double *refills = must_alloc(migrating->count, sizeof(*refills));

	/* Each trial is judged against its own warm passes, so drift between trials cancels. */
	for (size_t place = 0; place < CURVE_LENGTH; place++) {
		bool is_refilling = (int64_t)place < MAX(interval / 2, 1);

		for (size_t i = 0; i < migrating->count; i++) {
			const struct trial *trial = &migrating->items[i];

			excess[i] = trial->curve[place] - trial->warm_pass;
			if (is_refilling && (!place || !isnan(excess[i])))
				refills[i] += excess[i];
		}
		cost.curve[place] = cost.warm_pass + median(excess, migrating->count);
	}
	cost.refill = median(refills, migrating->count);
	return cost;
}
