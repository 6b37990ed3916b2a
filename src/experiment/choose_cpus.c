#include "experiment/choose_cpus.h"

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

cpus_t *placement_choose_cpus(const struct topology *topology, const cpus_t *cpus, int count)
{
	cpus_t *chosen = cpus_new();
	int highest = hwloc_bitmap_last(cpus);

	while (cpus_count(chosen) < MIN(count, cpus_count(cpus))) {
		int best = -1, best_merit = -1;

		for_each_cpu(cpu, cpus) {
			bool fresh_core = !hwloc_bitmap_intersects(
				topology_core_of(topology, cpu)->cpus, chosen);
			int merit = 2 * fresh_core +
				    (topology_kinship(topology, highest, cpu) != KIN_OTHER_NODE);

			if (!cpus_has(chosen, cpu) && merit >= best_merit) {
				best = cpu;
				best_merit = merit;
			}
		}
		/* A sibling would only blur the difference between the scenarios. */
		if (best_merit < 2 && cpus_count(chosen) >= 2)
			break;
		cpus_add(chosen, best);
	}
	return chosen;
}
