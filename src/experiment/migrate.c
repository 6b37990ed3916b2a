#include "experiment/migrate.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"

#include <math.h>

#define WIDEST_INTERVAL 0.10
#define MOST_PAIRS 400

/* Every other pair has the CPUs the other way round, in case one of them is the faster. */
static struct trial_plan plan_for_pair(const struct comparison_plan *plan, enum side side,
				       size_t pair)
{
	const int *both = plan->sides[SIDE_OTHER].cpus;
	struct trial_plan trial = plan->sides[side];

	for (int i = 0; i < 2 && pair % 2 && !plan->first_pass_only; i++)
		trial.cpus[i] = trial.cpus[i] == both[0] ? both[1] : both[0];
	return trial;
}

static int run_pair(const struct comparison_plan *plan, const struct progress *progress,
		    const struct progress_report *report, uint64_t *seed,
		    struct comparison *comparison, struct error *error)
{
	uint64_t first = random_below(seed, SIDES);
	struct trial trials[SIDES];

	for (uint64_t turn = 0; turn < SIDES; turn++) {
		enum side side = (enum side)((first + turn) % SIDES);
		struct trial_plan trial = plan_for_pair(plan, side, comparison->sides[side].count);
		int status = trial_run(&trial, progress, report, &trials[side], error);

		if (status <= 0)
			return status;
	}
	if (trials[SIDE_BASE].checksum != trials[SIDE_OTHER].checksum)
		return fail(error, "two trials of the same work gave different checksums. Suspect "
				   "this machine's memory.");
	for (enum side side = 0; side < SIDES; side++)
		*LIST_ADD(&comparison->sides[side]) = trials[side];
	return 1;
}

static double timed_ns(const struct comparison_plan *plan, const struct trial *trial)
{
	return fmax(plan->first_pass_only ? trial->curve[0] : trial->elapsed, 1);
}

int comparison_run(const struct comparison_plan *plan, const struct progress *progress,
		   struct comparison *comparison, struct error *error)
{
	int64_t began = monotonic_ns();
	uint64_t seed = (uint64_t)began;
	double ratios[MOST_PAIRS];
	struct ratio *ratio = &comparison->ratio;

	*comparison = (struct comparison){.ratio = {NAN, NAN, NAN}};
	for (size_t pairs = 0; pairs < MOST_PAIRS && !comparison->converged;) {
		double spent = (double)(monotonic_ns() - began) / (double)plan->budget_ns;
		struct progress_report report = {
			plan->label,
			plan->progress_from +
				fmin(spent, 1) * (plan->progress_to - plan->progress_from),
			NULL};

		if (spent >= 1 && pairs >= (plan->budget_yields ? plan->fewest_pairs : 1))
			break;
		int status = run_pair(plan, progress, &report, &seed, comparison, error);

		comparison->interrupted = status == 0;
		if (status <= 0)
			return status;
		ratios[pairs] = timed_ns(plan, &comparison->sides[SIDE_OTHER].items[pairs]) /
				timed_ns(plan, &comparison->sides[SIDE_BASE].items[pairs]);
		*ratio = ratio_estimate(ratios, ++pairs);
		comparison->converged =
			pairs >= plan->fewest_pairs &&
			ratio->high - ratio->low < WIDEST_INTERVAL * ratio->estimate;
	}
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
		for (size_t i = 0; i < migrating->count; i++) {
			excess[i] =
				migrating->items[i].curve[place] - migrating->items[i].warm_pass;
			if ((int64_t)place < MAX(interval / 2, 1) && (!place || !isnan(excess[i])))
				refills[i] += excess[i];
		}
		cost.curve[place] = cost.warm_pass + median(excess, migrating->count);
	}
	cost.refill = median(refills, migrating->count);
	return cost;
}

bool pair_of_kinship(const struct topology *topology, const cpus_t *cpus, enum kinship kinship,
		     int pair[2])
{
	auto_cpus cpus_t *left = cpus_copy(cpus);

	for (int high; (high = hwloc_bitmap_last(left)) >= 0;) {
		int low = -1;

		hwloc_bitmap_clr(left, (unsigned)high);
		for_each_cpu(cpu, left)
			if (topology_kinship(topology, high, cpu) == kinship &&
			    topology_core_of(topology, cpu)->speed ==
				    topology_core_of(topology, high)->speed)
				low = cpu;
		if (low >= 0) {
			pair[0] = high;
			pair[1] = low;
			return true;
		}
	}
	return false;
}

bool pair_of_cores(const struct topology *topology, const cpus_t *cpus, int pair[2])
{
	static const enum kinship preferred[] = {KIN_SHARED_L3, KIN_OTHER_L3, KIN_SHARED_L2,
						 KIN_OTHER_NODE};

	for (size_t i = 0; i < COUNT_OF(preferred); i++)
		if (pair_of_kinship(topology, cpus, preferred[i], pair))
			return true;
	/* All that is left are cores of different kinds. */
	pair[0] = hwloc_bitmap_last(cpus);
	pair[1] = hwloc_bitmap_first(cpus);
	return pair[0] >= 0 && topology_kinship(topology, pair[0], pair[1]) != KIN_SMT;
}
