#include "spec/layout.h"

#include "base/units.h"

static int core_count(const struct topology *topology, const cpus_t *cpus)
{
	int count = 0;

	for_each_item(core, &topology->cores)
		count += hwloc_bitmap_intersects(core->cpus, cpus);
	return count;
}

/* What an automatic choice is made from. */
struct pool {
	const struct topology *topology;
	cpus_t *cpus;
	bool for_worker;
	int near_node;
};

/* The worker wants cores set aside at boot, then fast ones; the load, cores near the worker. */
static int merit(const struct pool *pool, const struct core *core)
{
	const struct topology *topology = pool->topology;

	if (!pool->for_worker)
		return core->node == pool->near_node;
	return (hwloc_bitmap_intersects(core->cpus, topology->isolcpus) << 12) +
	       (hwloc_bitmap_intersects(core->cpus, topology->nohz_full) << 11) +
	       (MAX(core->speed, 0) << 1) + cpus_has(topology->memory_nodes, core->node);
}

/* Puts up to wanted of the best cores in chosen, highest numbers first; gives their total merit. */
static int64_t take_cores(const struct pool *pool, const int *only_node, int64_t wanted,
			  cpus_t *chosen)
{
	int64_t total = 0;

	for (; wanted > 0; wanted--) {
		const struct core *best = NULL;

		for_each_item(core, &pool->topology->cores)
			if ((!only_node || core->node == *only_node) &&
			    hwloc_bitmap_intersects(core->cpus, pool->cpus) &&
			    !hwloc_bitmap_intersects(core->cpus, chosen) &&
			    (!best || merit(pool, core) >= merit(pool, best)))
				best = core;
		if (!best)
			break;
		hwloc_bitmap_or(chosen, chosen, best->cpus);
		total += merit(pool, best);
	}
	hwloc_bitmap_and(chosen, chosen, pool->cpus);
	return total;
}

static cpus_t *without_cores_of(const struct topology *topology, const cpus_t *set,
				const cpus_t *removed)
{
	cpus_t *rest = cpus_copy(set);

	for_each_item(core, &topology->cores)
		if (hwloc_bitmap_intersects(core->cpus, removed))
			hwloc_bitmap_andnot(rest, rest, core->cpus);
	return rest;
}

static cpus_t *nodes_of(const struct topology *topology, const cpus_t *cpus)
{
	cpus_t *nodes = cpus_new();

	for_each_item(core, &topology->cores)
		if (core->node != NO_NODE && hwloc_bitmap_intersects(core->cpus, cpus))
			cpus_add(nodes, core->node);
	return nodes;
}

static cpus_t *worker_candidates(const struct topology *topology, const cpus_t *usable,
				 const cpus_t *load)
{
	auto_cpus cpus_t *first = cpus_only(hwloc_bitmap_first(usable));
	cpus_t *candidates = without_cores_of(topology, usable, first);

	/* Two threads of one core, as small cloud machines have, still make a layout. */
	if (cpus_empty(candidates))
		hwloc_bitmap_andnot(candidates, usable, first);
	if (load) {
		auto_cpus cpus_t *with_load = candidates;

		candidates = without_cores_of(topology, with_load, load);
	}
	return candidates;
}

static int choose_worker(const struct topology *topology, const struct layout_request *request,
			 const cpus_t *usable, struct layout *layout, struct error *error)
{
	auto_cpus cpus_t *candidates = worker_candidates(topology, usable, layout->load);
	auto_cpus cpus_t *nodes = nodes_of(topology, usable), *tried = cpus_new();
	struct pool pool = {topology, candidates, .for_worker = true};
	int64_t wanted = request->cores ?: 1, best_merit = -1;
	int most = 0;

	if (request->node != NO_NODE && !cpus_has(nodes, (int)request->node))
		return fail_input(
			error, "--node: node %" PRId64 " has no usable CPU. Nodes with CPUs: %s.",
			request->node, CPUS_TEXT(nodes));
	for (size_t i = topology->cores.count; i-- > 0;) {
		int node = topology->cores.items[i].node;

		if (cpus_has(tried, node + 1) ||
		    (request->node != NO_NODE && node != request->node))
			continue;
		cpus_add(tried, node + 1);
		auto_cpus cpus_t *chosen = cpus_new();
		int64_t total = take_cores(&pool, &node, wanted, chosen);
		int count = core_count(topology, chosen);

		most = MAX(most, count);
		if (count == wanted && total > best_merit) {
			best_merit = total;
			hwloc_bitmap_free(layout->worker);
			layout->worker = TAKE(chosen);
		}
	}
	if (!layout->worker)
		return fail_input(error,
				  "cannot give the worker %" PRId64
				  " core%s of one node: at most %d can "
				  "be spared from CPUs %s, as the core of CPU %d stays with "
				  "housekeeping. Ask for fewer, or name CPUs with --worker-cpus.",
				  wanted, PLURAL(wanted), most, CPUS_TEXT(usable),
				  hwloc_bitmap_first(usable));
	return 0;
}

/* Housekeeping keeps at least half of the cores that the worker leaves. */
static cpus_t *choose_load(const struct topology *topology, const struct layout_request *request,
			   const cpus_t *usable, const cpus_t *worker)
{
	auto_cpus cpus_t *spare = without_cores_of(topology, usable, worker);
	auto_cpus cpus_t *load = cpus_new();

	hwloc_bitmap_andnot(spare, spare, topology->isolcpus);
	if (cpus_empty(spare))
		return NULL;
	auto_cpus cpus_t *first = cpus_only(hwloc_bitmap_first(spare));
	auto_cpus cpus_t *candidates = without_cores_of(topology, spare, first);
	struct pool pool = {topology, candidates,
			    .near_node =
				    topology_core_of(topology, hwloc_bitmap_first(worker))->node};
	int wanted = request->load_cores ?: core_count(topology, worker);

	take_cores(&pool, NULL, MIN(wanted, core_count(topology, spare) / 2), load);
	return cpus_empty(load) ? NULL : TAKE(load);
}

static int read_named_cpus(const struct topology *topology, const struct layout_request *request,
			   struct layout *layout, cpus_t *usable, struct error *error)
{
	const struct {
		const char *option, *text;
		cpus_t **cpus;
	} lists[] = {{"--worker-cpus", request->worker_cpus, &layout->worker},
		     {"--load-cpus", request->load_cpus, &layout->load}};

	if (request->worker_cpus && (request->cores || request->node != NO_NODE))
		return fail_input(error, "give either --worker-cpus, or --cores and --node.");
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		if (!lists[i].text)
			continue;
		*lists[i].cpus =
			topology_parse_cpus(topology, lists[i].option, lists[i].text, error);
		if (!*lists[i].cpus)
			return -1;
		if (hwloc_bitmap_isincluded(*lists[i].cpus, usable))
			continue;
		if (request->isolation != ISOLATION_MACHINE)
			return fail_input(error, "%s: this process's cpuset allows only CPUs %s.",
					  lists[i].option, CPUS_TEXT(usable));
		/* Root may reserve CPUs that its own cgroup was already kept off. */
		hwloc_bitmap_copy(usable, topology->online);
	}
	if (layout->worker && layout->load &&
	    hwloc_bitmap_intersects(layout->worker, layout->load)) {
		auto_cpus cpus_t *both = cpus_common(layout->worker, layout->load);

		return fail_input(error,
				  "the worker's and the load's CPUs overlap in %s. Give each its "
				  "own among %s.",
				  CPUS_TEXT(both), CPUS_TEXT(usable));
	}
	return 0;
}

static int choose_rest(const struct topology *topology, const struct layout_request *request,
		       const cpus_t *usable, struct layout *layout, struct error *error)
{
	layout->housekeeping = cpus_without(usable, layout->worker);
	if (cpus_empty(layout->housekeeping))
		return fail_input(error,
				  "the worker cannot have every CPU (%s): leave at least one for "
				  "housekeeping.",
				  CPUS_TEXT(usable));
	if (!layout->load)
		layout->load = choose_load(topology, request, usable, layout->worker);
	if (!layout->load)
		layout->load = cpus_without(layout->housekeeping, topology->isolcpus);
	if (cpus_empty(layout->load))
		hwloc_bitmap_copy(layout->load, layout->housekeeping);
	auto_cpus cpus_t *rest = cpus_without(layout->housekeeping, layout->load);
	bool only_isolcpus = hwloc_bitmap_isincluded(rest, topology->isolcpus);

	/* A load that was named and leaves only isolcpus is kept, so that check_isolcpus sees it.
	 */
	if (!cpus_empty(rest) && (request->load_cpus || !only_isolcpus))
		hwloc_bitmap_copy(layout->housekeeping, rest);
	return 0;
}

static int check_isolcpus(const struct topology *topology, const struct layout *layout,
			  struct error *error)
{
	if (hwloc_bitmap_isincluded(layout->housekeeping, topology->isolcpus))
		return fail_input(
			error,
			"this layout leaves housekeeping only CPUs %s, which isolcpus= took "
			"from the scheduler, and that crashes the kernel. Give the worker "
			"those CPUs instead.",
			CPUS_TEXT(layout->housekeeping));
	if (hwloc_bitmap_intersects(layout->load, topology->isolcpus))
		return fail_input(error,
				  "--load-cpus: the load must be balanced, and isolcpus= rules "
				  "that out on CPUs %s.",
				  CPUS_TEXT(topology->isolcpus));
	return 0;
}

static void warn(const struct topology *topology, const struct layout *layout,
		 struct notes *warnings)
{
	auto_cpus cpus_t *nodes = nodes_of(topology, layout->worker), *kinds = cpus_new();
	auto_cpus cpus_t *apart = without_cores_of(topology, topology->online, layout->worker);
	auto_cpus cpus_t *siblings = cpus_without(topology->online, apart);
	int first = hwloc_bitmap_first(topology->online);

	hwloc_bitmap_andnot(siblings, siblings, layout->worker);
	if (!cpus_empty(siblings))
		notes_add(warnings,
			  "the worker's CPUs split a physical core: whatever runs on SMT sibling%s "
			  "%s will slow the worker.",
			  PLURAL(cpus_count(siblings)), CPUS_TEXT(siblings));
	if (cpus_has(layout->worker, first))
		notes_add(warnings,
			  "CPU %d does kernel work that cannot move, so it makes a noisy worker.",
			  first);
	if (cpus_count(nodes) > 1)
		notes_add(warnings,
			  "the worker's CPUs span nodes %s, so some of its memory will be remote.",
			  CPUS_TEXT(nodes));
	if (!hwloc_bitmap_isequal(nodes, layout->worker_mems))
		notes_add(warnings,
			  "the worker's memory is not local: its own node has no usable memory, "
			  "and the nearest is node %s.",
			  CPUS_TEXT(layout->worker_mems));
	for_each_cpu(cpu, layout->worker)
		cpus_add(kinds, MAX(topology_core_of(topology, cpu)->speed, 0));
	if (cpus_count(kinds) > 1)
		notes_add(warnings, "the worker's cores are not all equally fast.");
}

static void explain(const struct topology *topology, const struct layout_request *request,
		    const struct layout *layout, struct notes *reasons)
{
	int cores = core_count(topology, layout->worker);

	if (request->worker_cpus)
		notes_add(reasons, "The worker has the CPUs that were named.");
	else
		notes_add(reasons,
			  "The worker has %d physical core%s of one node, away from the lowest "
			  "CPU, which does kernel work that cannot move.",
			  cores, PLURAL(cores));
	if (!request->worker_cpus && hwloc_cpukinds_get_nr(topology->hwloc, 0) > 1)
		notes_add(reasons,
			  "This machine has several kinds of core; the fastest come first.");
	if (hwloc_bitmap_intersects(layout->worker, topology->isolcpus) ||
	    hwloc_bitmap_intersects(layout->worker, topology->nohz_full))
		notes_add(reasons, "It uses CPUs that isolcpus= or nohz_full= set aside at boot.");
	if (!hwloc_bitmap_isequal(topology->allowed, topology->online))
		notes_add(reasons, "This process's cpuset allows CPUs %s.",
			  CPUS_TEXT(topology->allowed));
	if (!layout_load_is_exclusive(layout))
		notes_add(reasons, "There are too few cores for three sets, so the load shares the "
				   "housekeeping CPUs.");
	else if (!request->load_cpus)
		notes_add(reasons,
			  "The load has cores of its own, as near the worker as possible.");
}

int layout_choose(const struct topology *topology, const struct layout_request *request,
		  struct layout *layout, struct notes *reasons, struct notes *warnings,
		  struct error *error)
{
	auto_cpus cpus_t *usable = cpus_copy(topology->allowed);

	*layout = (struct layout){0};
	if (read_named_cpus(topology, request, layout, usable, error) < 0)
		return -1;
	if (cpus_count(usable) < 2)
		return fail_input(error,
				  "too few CPUs: two are needed, and only CPU %s can be used.",
				  CPUS_TEXT(usable));
	if ((!layout->worker && choose_worker(topology, request, usable, layout, error) < 0) ||
	    choose_rest(topology, request, usable, layout, error) < 0 ||
	    (request->isolation == ISOLATION_MACHINE &&
	     check_isolcpus(topology, layout, error) < 0))
		return -1;
	layout->worker_mems = topology_mems_of(topology, layout->worker);
	layout->load_mems = topology_mems_of(topology, layout->load);
	warn(topology, layout, warnings);
	if (reasons)
		explain(topology, request, layout, reasons);
	return 0;
}

bool layout_load_is_exclusive(const struct layout *layout)
{
	return !hwloc_bitmap_intersects(layout->load, layout->housekeeping);
}

cpus_t *layout_reserved(const struct layout *layout)
{
	return layout_load_is_exclusive(layout) ? cpus_union(layout->worker, layout->load)
						: cpus_copy(layout->worker);
}

json_t *layout_json(const struct layout *layout)
{
	return json_pack("{s{soso}s{soso}s{so}}", "worker", "cpus", json_cpus(layout->worker),
			 "mems", json_cpus(layout->worker_mems), "load", "cpus",
			 json_cpus(layout->load), "mems", json_cpus(layout->load_mems),
			 "housekeeping", "cpus", json_cpus(layout->housekeeping));
}

void layout_copy(struct layout *copy, const struct layout *layout)
{
	*copy = (struct layout){cpus_copy(layout->worker), cpus_copy(layout->load),
				cpus_copy(layout->housekeeping), cpus_copy(layout->worker_mems),
				cpus_copy(layout->load_mems)};
}

void layout_free(struct layout *layout)
{
	hwloc_bitmap_free(layout->worker);
	hwloc_bitmap_free(layout->load);
	hwloc_bitmap_free(layout->housekeeping);
	hwloc_bitmap_free(layout->worker_mems);
	hwloc_bitmap_free(layout->load_mems);
	*layout = (struct layout){0};
}
