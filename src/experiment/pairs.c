#include "experiment/pairs.h"

#include "base/alloc.h"
#include "base/units.h"
#include "experiment/alternation.h"
#include "result/result.h"

#include <math.h>

#define WIDEST_INTERVAL 0.10
#define MOST_PAIRS 400

bool pair_of_kinship(const struct topology *topology, const cpus_t *cpus, enum kinship kinship,
		     int pair[2])
{
	auto_cpus cpus_t *left = cpus_copy(cpus);

	for (int high = hwloc_bitmap_last(left); high >= 0; high = hwloc_bitmap_last(left)) {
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

static int run_trial(void *context, struct trial_turn turn, double *figure, struct error *error)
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

/* The median over trials of a member of struct trial that is a double. */
#define TRIALS_MEDIAN(trials, member) trials_median_at(trials, offsetof(struct trial, member))

static double trials_median_at(const struct trials *trials, size_t offset)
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

/* The sweep. */

#define SIZE_STEP 4
#define USUAL_L1 (32 * KIB)
#define USUAL_LAST_CACHE (32 * MIB)
/* Trials of small sets make more moves, so that each has about this much to time. */
#define BYTES_PER_TRIAL (8 * MIB)
#define MOST_MOVES 32

static int64_t last_cache_size(const struct topology *topology, int cpu)
{
	for (int level = 3; level >= 2; level--) {
		int64_t size = topology_cache_size(topology, cpu, level);

		if (size)
			return size;
	}
	return USUAL_LAST_CACHE;
}

/* From half of L1 to twice the last cache. */
static void add_sizes(const struct sweep_plan *plan, struct sweep_point point, struct sweep *sweep)
{
	int cpu = point.cpus[0];
	int64_t l1_size = topology_cache_size(plan->topology, cpu, 1);
	int64_t largest = plan->largest;

	if (!largest)
		largest = 2 * last_cache_size(plan->topology, cpu);
	point.bytes = (l1_size ? l1_size : USUAL_L1) / 2;
	for (; point.bytes < largest; point.bytes *= SIZE_STEP)
		*LIST_ADD(sweep) = point;
	point.bytes = largest;
	*LIST_ADD(sweep) = point;
}

static void list_points(const struct sweep_plan *plan, struct sweep *sweep)
{
	const struct topology *topology = plan->topology;
	struct sweep_point point = {0};

	for (enum kinship kinship = 0; kinship < KIN_COUNT; kinship++) {
		if (!pair_of_kinship(topology, plan->binding.cpus, kinship, point.cpus))
			continue;
		point.kind = kinship_name(kinship);
		point.node = topology_memory_node(topology, point.cpus[0]);
		add_sizes(plan, point, sweep);
	}
	int cpu = hwloc_bitmap_last(plan->binding.cpus);

	for_each_cpu(node, plan->mems) {
		struct sweep_point remote = {SWEEP_REMOTE_MEMORY, {cpu, cpu}, .node = node};

		if (node != topology_memory_node(topology, cpu)) {
			add_sizes(plan, remote, sweep);
			break;
		}
	}
}

static struct comparison_plan plan_point(const struct sweep_plan *plan,
					 const struct sweep_point *point)
{
	int64_t moves = MIN(MAX(BYTES_PER_TRIAL / point->bytes, 1), MOST_MOVES);
	int64_t interval = moves > 1 ? 4 : 2;
	struct trial_plan other = {
		.workload = plan->workload,
		.bytes = point->bytes,
		.passes = moves * interval + 1,
		.interval = interval,
		.binding = plan->binding,
		.cpus = {point->cpus[0], point->cpus[1]},
		.node = point->node,
	};
	struct trial_plan base = other;

	base.cpus[1] = base.cpus[0];
	base.node = topology_memory_node(plan->topology, base.cpus[0]);
	return (struct comparison_plan){.sides = {base, other},
					.first_pass_only = true,
					.fewest_pairs = FEWEST_PAIRS + 2,
					.budget_yields = true};
}

int sweep_run(const struct sweep_plan *plan, const struct progress *progress, struct sweep *sweep,
	      struct error *error)
{
	*sweep = (struct sweep){0};
	list_points(plan, sweep);
	for (size_t i = 0; i < sweep->count; i++) {
		struct sweep_point *point = &sweep->items[i];
		struct comparison_plan comparing = plan_point(plan, point);
		auto_free char *label = must_format("%s, %s", point->kind, SIZE_TEXT(point->bytes));
		auto_comparison struct comparison comparison = {0};

		comparing.label = label;
		comparing.budget_ns = MAX(plan->budget_ns / (int64_t)sweep->count, 1);
		comparing.progress_from = (double)i / (double)sweep->count;
		comparing.progress_to = (double)(i + 1) / (double)sweep->count;
		if (comparison_run(&comparing, progress, &comparison, error) < 0)
			return -1;
		if (comparison.interrupted) {
			sweep->interrupted = true;
			sweep->count = i;
			break;
		}
		const struct trials *other = &comparison.sides[SIDE_OTHER];

		if (other->items[0].placement.bind_cause &&
		    same_text(point->kind, SWEEP_REMOTE_MEMORY))
			return fail(error, "cannot put memory on node %d: %s.", point->node,
				    strerror(other->items[0].placement.bind_cause));
		point->ratio = comparison.ratio;
		point->pairs = other->count;
		point->warm_pass = TRIALS_MEDIAN(&comparison.sides[SIDE_BASE], curve);
		point->first_pass = TRIALS_MEDIAN(other, curve);
		point->move = point->cpus[0] == point->cpus[1] ? NAN : TRIALS_MEDIAN(other, move);
	}
	return 0;
}
