#include "spec/cores.h"

#include "base/id_set.h"

/* What makes one core better than another, weakest first. */
enum merit {
	MERIT_HAS_MEMORY = 1,
	MERIT_SPEED = 1 << 1, /* for each step of it */
	MERIT_NEAR_WORKER = 1 << 10,
	MERIT_OTHER_CACHE = 1 << 11,
	MERIT_NOHZ_FULL = 1 << 12,
	MERIT_ISOLCPUS = 1 << 13,
	MERIT_UNCLAIMED = 1 << 14,
	MERIT_NOT_HELD_BY_OTHERS = 1 << 15,
	MERIT_HELD = 1 << 24,
	MERIT_REQUIRED = 1 << 30,
};

static int64_t merit_of(const struct core_choice *choice, const struct core *core)
{
	const struct topology *topology = choice->topology;
	int64_t merit = 0;

	if (choice->required && cpus_overlap(core->cpus, choice->required))
		merit += MERIT_REQUIRED;
	if (cpus_overlap(core->cpus, choice->held))
		merit += MERIT_HELD;
	if (!cpus_overlap(core->cpus, choice->held_by_others))
		merit += MERIT_NOT_HELD_BY_OTHERS;
	if (!cpus_overlap(core->cpus, choice->claimed))
		merit += MERIT_UNCLAIMED;
	if (core->node == choice->near_node)
		merit += MERIT_NEAR_WORKER;
	if (choice->shunned && !cpus_overlap(core->cpus, choice->shunned))
		merit += MERIT_OTHER_CACHE;
	if (choice->for_load)
		return merit;
	if (cpus_overlap(core->cpus, topology->isolcpus))
		merit += MERIT_ISOLCPUS;
	if (cpus_overlap(core->cpus, topology->nohz_full))
		merit += MERIT_NOHZ_FULL;
	if (cpus_has(topology->memory_nodes, core->node))
		merit += MERIT_HAS_MEMORY;
	return merit + MERIT_SPEED * MAX(core->speed, 0);
}

/* Among equals, the highest number. only_node may be NULL. */
static const struct core *best_core(const struct core_choice *choice, const int *only_node,
				    const cpus_t *taken)
{
	const struct core *best = NULL;
	int64_t best_merit = 0;

	for_each_item(core, &choice->topology->cores) {
		if (only_node && core->node != *only_node)
			continue;
		if (!cpus_overlap(core->cpus, choice->free) || cpus_overlap(core->cpus, taken))
			continue;
		int64_t merit = merit_of(choice, core);

		if (merit >= best_merit) {
			best = core;
			best_merit = merit;
		}
	}
	return best;
}

/* Gives their total merit. */
static int64_t take_cores(const struct core_choice *choice, const int *only_node, cpus_t *taken)
{
	int64_t total = 0;

	for (int64_t count = 0; count < choice->wanted; count++) {
		const struct core *core = best_core(choice, only_node, taken);

		if (!core)
			break;
		cpus_add_all(taken, core->cpus);
		total += merit_of(choice, core);
	}
	cpus_keep_only(taken, choice->free);
	return total;
}

cpus_t *cores_of_one_node(const struct core_choice *choice, int64_t only_node)
{
	const struct topology *topology = choice->topology;
	auto_id_set struct id_set tried = {0};
	cpus_t *best = cpus_new();
	int64_t best_merit = -1;
	int best_count = 0;

	for (size_t i = topology->cores.count; i-- > 0;) {
		int node = topology->cores.items[i].node;

		if (id_set_has(&tried, node - NO_NODE) ||
		    (only_node != NO_NODE && node != only_node))
			continue;
		id_set_add(&tried, node - NO_NODE);
		auto_cpus cpus_t *taken = cpus_new();
		int64_t merit = take_cores(choice, &node, taken);
		int count = cores_count(topology, taken);

		if (count > best_count || (count == best_count && merit > best_merit)) {
			hwloc_bitmap_copy(best, taken);
			best_merit = merit;
			best_count = count;
		}
	}
	return best;
}

/* The free CPUs of the nodes that are nearest to those of taken. */
static cpus_t *nearest_free(const struct core_choice *choice, const cpus_t *taken)
{
	const struct topology *topology = choice->topology;
	auto_cpus cpus_t *left = cores_without(topology, choice->free, taken);
	auto_cpus cpus_t *from = cores_nodes(topology, taken);
	auto_cpus cpus_t *others = cores_nodes(topology, left);
	auto_cpus cpus_t *nearest = cpus_new();
	uint64_t shortest = UINT64_MAX;

	for_each_cpu(node, others) {
		uint64_t distance = 0;

		for_each_cpu(ours, from)
			distance += topology_node_distance(topology, ours, node);
		if (distance < shortest)
			hwloc_bitmap_zero(nearest);
		shortest = MIN(shortest, distance);
		if (distance == shortest)
			cpus_add(nearest, node);
	}
	for_each_item(core, &topology->cores)
		if (!cpus_has(nearest, core->node))
			cpus_remove_all(left, core->cpus);
	return TAKE(left);
}

cpus_t *cores_of_few_nodes(const struct core_choice *choice, int64_t first_node)
{
	cpus_t *taken = cores_of_one_node(choice, first_node);

	for (;;) {
		struct core_choice rest = *choice;

		rest.wanted -= cores_count(choice->topology, taken);
		if (rest.wanted <= 0)
			return taken;
		auto_cpus cpus_t *free = nearest_free(choice, taken);

		rest.free = free;
		auto_cpus cpus_t *more = cores_of_one_node(&rest, NO_NODE);

		if (cpus_empty(more))
			return taken;
		cpus_add_all(taken, more);
	}
}

cpus_t *cores_of_any_node(const struct core_choice *choice)
{
	cpus_t *taken = cpus_new();

	take_cores(choice, NULL, taken);
	return taken;
}

int cores_count(const struct topology *topology, const cpus_t *cpus)
{
	int count = 0;

	for_each_item(core, &topology->cores)
		count += cpus_overlap(core->cpus, cpus);
	return count;
}

cpus_t *cores_without(const struct topology *topology, const cpus_t *set, const cpus_t *removed)
{
	cpus_t *rest = cpus_copy(set);

	for_each_item(core, &topology->cores)
		if (cpus_overlap(core->cpus, removed))
			cpus_remove_all(rest, core->cpus);
	return rest;
}

cpus_t *cores_nodes(const struct topology *topology, const cpus_t *cpus)
{
	cpus_t *nodes = cpus_new();

	for_each_item(core, &topology->cores)
		if (core->node != NO_NODE && cpus_overlap(core->cpus, cpus))
			cpus_add(nodes, core->node);
	return nodes;
}
