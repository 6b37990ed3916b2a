#include "experiment/sweep.h"

#include "base/alloc.h"
#include "base/units.h"

#include <math.h>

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
