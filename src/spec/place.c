#include "spec/place.h"

#include "base/id_set.h"
#include "base/units.h"
#include "machine/devices.h"
#include "machine/systemd_units.h"
#include "spec/cores.h"
#include "spec/rules.h"

struct placing {
	struct spec *spec;
	const struct cpu_pool *pool;
	const struct topology *topology;
	cpus_t *taken; /* by the partitions that are placed so far */
	struct strings *warnings;
	struct error *error;
};

static int blame(const struct placing *placing, const struct partition *partition, const char *key)
{
	return spec_blame(placing->spec, partition, key, placing->error);
}

static const struct partition *predecessor_of(const struct placing *placing,
					      const struct partition *partition)
{
	if (!placing->pool->in_force)
		return NULL;
	return spec_find(placing->pool->in_force, partition->name);
}

static bool asks_the_same(const struct partition *partition, const struct partition *before)
{
	if (partition_is_load(partition) != partition_is_load(before) ||
	    partition->beside_worker != before->beside_worker)
		return false;
	if (partition->named_cpus || before->named_cpus)
		return same_text(partition->named_cpus, before->named_cpus);
	if (partition->node != before->node || partition->cores_percent != before->cores_percent ||
	    !same_text(partition->near ?: "", before->near ?: ""))
		return false;
	auto_cpus cpus_t *listed = rules_listed_cpus(partition);

	if (!cpus_within(listed, before->cpus))
		return false;
	/* A share keeps its cores while some are offline, and a virtual machine while it is off. */
	if (partition->cores_percent)
		return true;
	if (!partition->cores_given && (partition->least_cpus || partition->adoption.vm))
		return partition->least_cpus <= cpus_count(before->cpus);
	return partition->cores == before->cores;
}

static int refuse_overlap(const struct placing *placing, const struct partition *partition,
			  const struct partition *other)
{
	auto_cpus cpus_t *both = cpus_common(partition->cpus, other->cpus);

	/* The one that names its CPUs is the one to mend. */
	if (!partition->named_cpus && other->named_cpus)
		return refuse_overlap(placing, other, partition);
	error_set(placing->error, true, 0, "partitions %s and %s overlap in %s.", other->name,
		  partition->name, CPUS_TEXT(both));
	if (other->owner.tid && other->owner.tid != partition->owner.tid)
		error_append(placing->error, " Process %d has %s, through --isolate.",
			     other->owner.tid, other->name);
	else if (!other->named_cpus)
		error_append(placing->error,
			     " %s is up on CPUs %s, and keeps them until its own "
			     "request changes.",
			     other->name, CPUS_TEXT(other->cpus));
	error_append(placing->error, " Give each its own among %s.",
		     CPUS_TEXT(placing->pool->usable));
	return blame(placing, partition, "cpus");
}

static int take_cpus(struct placing *placing, const struct partition *partition)
{
	if (partition->shares_housekeeping)
		return 0;
	if (cpus_overlap(partition->cpus, placing->taken)) {
		for_each_item(other, placing->spec) {
			if (other == partition || !other->cpus || other->shares_housekeeping)
				continue;
			if (cpus_overlap(other->cpus, partition->cpus))
				return refuse_overlap(placing, partition, other);
		}
	}
	cpus_add_all(placing->taken, partition->cpus);
	return 0;
}

static int read_named_cpus(const struct placing *placing, struct partition *partition)
{
	const cpus_t *usable = placing->pool->usable;

	partition->cpus =
		topology_online_cpus(placing->topology, partition->named_cpus, placing->error);
	if (!partition->cpus)
		return blame(placing, partition, "cpus");
	/* In machine scope they can only be another's partition, which the steps will name. */
	if (cpus_within(partition->cpus, usable) || partition->machine.scope == ISOLATION_MACHINE)
		return 0;
	error_set(placing->error, true, 0, "this process's cpuset allows only CPUs %s.",
		  CPUS_TEXT(usable));
	return blame(placing, partition, "cpus");
}

static void copy_place(struct partition *partition, const struct partition *placed)
{
	partition->cores = placed->cores;
	partition->cpus = cpus_copy(placed->cpus);
	partition->mems = cpus_copy(placed->mems);
	partition->shares_housekeeping = placed->shares_housekeeping;
	partition->balanced_for = placed->balanced_for;
}

/* Those that are placed already, that an edit leaves alone, or that name their CPUs. */
static int place_the_settled(struct placing *placing)
{
	for_each_item(partition, placing->spec) {
		const struct partition *before = predecessor_of(placing, partition);

		if (!partition->cpus && before && asks_the_same(partition, before))
			copy_place(partition, before);
		if (!partition->cpus && !partition->named_cpus)
			continue;
		if (!partition->cpus && read_named_cpus(placing, partition) < 0)
			return -1;
		if (take_cpus(placing, partition) < 0)
			return -1;
	}
	return 0;
}

static bool starts_in(const struct pinned_unit *unit, const struct partition *partition)
{
	for_each_item(name, &partition->units)
		if (unit_is_instance_of(unit->name, *name))
			return true;
	return partition->cgroup && cgroup_is_within(unit->cgroup, partition->cgroup);
}

/* NULL for a unit that starts on the housekeeping CPUs. */
static const struct partition *partition_of(const struct spec *spec, const struct pinned_unit *unit)
{
	for_each_item(partition, spec)
		if (starts_in(unit, partition))
			return partition;
	return NULL;
}

static cpus_t *required_cpus(const struct placing *placing, const struct partition *partition)
{
	cpus_t *cpus = rules_listed_cpus(partition);

	for_each_item(unit, &placing->pool->pinned_units)
		if (starts_in(unit, partition))
			cpus_add_all(cpus, unit->cpus);
	return cpus;
}

/* Leaves every other unit with CPUAffinity= a core to start on. */
static void spare_pinned_units(const struct placing *placing, const struct partition *partition,
			       cpus_t *free)
{
	for_each_item(unit, &placing->pool->pinned_units) {
		const struct partition *its = partition_of(placing->spec, unit);
		auto_cpus cpus_t *left = cpus_common(unit->cpus, placing->pool->usable);

		cpus_remove_all(left, placing->taken);
		if (its == partition || (its && its->cpus))
			continue;
		if (cpus_empty(left) || !cpus_within(left, free))
			continue;
		auto_cpus cpus_t *lowest = cpus_only(hwloc_bitmap_first(left));
		auto_cpus cpus_t *rest = cores_without(placing->topology, free, lowest);

		hwloc_bitmap_copy(free, rest);
	}
}

static cpus_t *free_cores(const struct placing *placing, const struct partition *partition)
{
	const struct topology *topology = placing->topology;
	const cpus_t *usable = placing->pool->usable;
	auto_cpus cpus_t *lowest = cpus_only(hwloc_bitmap_first(usable));
	auto_cpus cpus_t *candidates = cores_without(topology, usable, lowest);

	/* Two threads of one core, as small cloud machines have, still make a layout. */
	if (cpus_empty(candidates))
		hwloc_bitmap_andnot(candidates, usable, lowest);
	if (partition->balanced)
		cpus_remove_all(candidates, topology->isolcpus);
	cpus_t *free = cores_without(topology, candidates, placing->taken);

	spare_pinned_units(placing, partition, free);
	return free;
}

static int check_node(const struct placing *placing, const struct partition *partition)
{
	auto_cpus cpus_t *nodes = cores_nodes(placing->topology, placing->pool->usable);

	if (partition->node == NO_NODE || cpus_has(nodes, (int)partition->node))
		return 0;
	error_set(placing->error, true, 0,
		  "node %" PRId64 " has no usable CPU. Nodes with CPUs: %s.", partition->node,
		  CPUS_TEXT(nodes));
	return blame(placing, partition, "node");
}

static int refuse_core_count(const struct placing *placing, const struct partition *partition,
			     int most)
{
	const cpus_t *usable = placing->pool->usable;

	error_set(placing->error, true, 0,
		  "cannot give %s %" PRId64 " core%s%s: at most %d can be spared from "
		  "CPUs %s, as the core of CPU %d stays with housekeeping",
		  partition->name, partition->cores, PLURAL(partition->cores),
		  partition->node == NO_NODE ? "" : " of that node", most, CPUS_TEXT(usable),
		  hwloc_bitmap_first(usable));
	if (!cpus_empty(placing->taken))
		error_append(placing->error, " and other partitions have %s",
			     CPUS_TEXT(placing->taken));
	for_each_item(unit, &placing->pool->pinned_units)
		if (!partition_of(placing->spec, unit) &&
		    !cpus_has(unit->cpus, hwloc_bitmap_first(usable)))
			error_append(placing->error, "; %s needs one of %s", unit->name,
				     CPUS_TEXT(unit->cpus));
	if (partition->least_cpus && !partition->cores_given)
		return fail_append(placing->error, ". It needs %" PRId64 " CPUs: %s.",
				   partition->least_cpus,
				   partition_is_for_vcpus(partition)
					   ? "one for each vCPU"
					   : "one for each thread that --pin matches, and one for "
					     "the rest. Match fewer");
	error_append(placing->error, ". Ask for fewer, or name the CPUs with %s.",
		     partition_cpus_option(partition));
	return blame(placing, partition, "cores");
}

static cpus_t *cores_for(const struct partition *partition, const struct core_choice *choice)
{
	if (partition->beside_worker)
		return cores_of_any_node(choice);
	if (partition->node != NO_NODE)
		return cores_of_one_node(choice, partition->node);
	return cores_of_few_nodes(
		choice,
		partition->near ? device_node(choice->topology->root, partition->near) : NO_NODE);
}

/*
 * A load keeps off the workers' last-level caches. But where it would fill the rest of them, it
 * does not leave their node for that: housekeeping would only take its place.
 */
static cpus_t *cores_for_load(const struct placing *placing, const struct partition *load,
			      struct core_choice choice)
{
	const struct topology *topology = placing->topology;
	auto_cpus cpus_t *workers = cpus_new();

	for_each_item(partition, placing->spec)
		if (partition->cpus && !partition_is_load(partition))
			cpus_add_all(workers, partition->cpus);
	auto_cpus cpus_t *sharers = topology_cache_sharers(topology, workers);
	auto_cpus cpus_t *near = cores_for(load, &choice);

	choice.shunned = sharers;
	auto_cpus cpus_t *apart = cores_for(load, &choice);
	auto_cpus cpus_t *near_nodes = cores_nodes(topology, near);
	auto_cpus cpus_t *apart_nodes = cores_nodes(topology, apart);
	auto_cpus cpus_t *reserved = cpus_union(placing->taken, near);

	if (cpus_within(sharers, reserved) && !cpus_within(apart_nodes, near_nodes))
		return TAKE(near);
	return TAKE(apart);
}

static int check_near(const struct placing *placing, const struct partition *partition)
{
	const char *root = placing->topology->root;
	auto_cpus cpus_t *nodes = cores_nodes(placing->topology, placing->topology->online);

	if (!partition->near)
		return 0;
	if (!device_exists(root, partition->near)) {
		error_set(placing->error, true, 0,
			  "there is no device %s. 'ip link', 'lsblk' and 'lspci' list them. An "
			  "interface's altname will not do.",
			  partition->near);
		return blame(placing, partition, "near");
	}
	if (cpus_count(nodes) > 1 && device_node(root, partition->near) == NO_NODE)
		strings_add(
			placing->warnings,
			"the machine does not say which node %s is on, so %s's cores may be far "
			"from it.",
			partition->near, partition->name);
	return 0;
}

/* A share is rounded down, so that shares which add up to less than the machine fit on it. */
static int64_t count_wanted(const struct placing *placing, const struct partition *partition)
{
	int cores = cores_count(placing->topology, placing->pool->usable);

	if (!partition->cores_percent)
		return partition->cores;
	return MAX(cores * partition->cores_percent / 100, 1);
}

static bool needs_more_cores(const struct placing *placing, const struct partition *partition)
{
	return !partition->cores_given && cpus_count(partition->cpus) < partition->least_cpus &&
	       cores_count(placing->topology, partition->cpus) == partition->cores;
}

static int choose_cores(struct placing *placing, struct partition *partition)
{
	auto_cpus cpus_t *free = free_cores(placing, partition);
	auto_cpus cpus_t *required = required_cpus(placing, partition);
	auto_cpus cpus_t *held = cpus_new();
	auto_cpus cpus_t *held_by_others = cpus_new();

	if (check_node(placing, partition) < 0 || check_near(placing, partition) < 0)
		return -1;
	partition->cores = count_wanted(placing, partition);
	for_each_item(other, placing->spec) {
		const struct partition *before =
			other->cpus ? NULL : predecessor_of(placing, other);

		if (before && !before->shares_housekeeping)
			cpus_add_all(other == partition ? held : held_by_others, before->cpus);
	}
	struct core_choice choice = {
		.topology = placing->topology,
		.free = free,
		.wanted = partition->cores,
		.for_load = partition_is_load(partition),
		.near_node = NO_NODE,
		.required = required,
		.held = held,
		.held_by_others = held_by_others,
		.claimed = placing->pool->claimed,
	};

	if (choice.for_load)
		partition->cpus = cores_for_load(placing, partition, choice);
	else
		partition->cpus = cores_for(partition, &choice);
	while (needs_more_cores(placing, partition)) {
		choice.wanted = ++partition->cores;
		hwloc_bitmap_free(partition->cpus);
		partition->cpus = cores_for(partition, &choice);
	}
	int count = cores_count(placing->topology, partition->cpus);

	if (count < partition->cores)
		return refuse_core_count(placing, partition, count);
	return take_cpus(placing, partition);
}

/* Housekeeping keeps at least half of the cores that are left. With none to spare, they share. */
static void choose_load(struct placing *placing, struct partition *load,
			const struct partition *worker)
{
	const struct topology *topology = placing->topology;
	auto_cpus cpus_t *spare = cores_without(topology, placing->pool->usable, placing->taken);
	auto_cpus cpus_t *none = cpus_new();

	cpus_remove_all(spare, topology->isolcpus);
	auto_cpus cpus_t *lowest = cpus_only(MAX(hwloc_bitmap_first(spare), 0));
	auto_cpus cpus_t *free = cores_without(topology, spare, lowest);
	const struct core *worker_core =
		topology_core_of(topology, hwloc_bitmap_first(worker->cpus));
	int64_t wanted = load->cores ? load->cores : cores_count(topology, worker->cpus);
	struct core_choice choice = {
		.topology = topology,
		.free = free,
		.wanted = MIN(wanted, cores_count(topology, spare) / 2),
		.for_load = true,
		.near_node = worker_core ? worker_core->node : NO_NODE,
		.held = none,
		.held_by_others = none,
		.claimed = placing->pool->claimed,
	};

	/* A load that nobody named is not worth a quarrel with another cgroup. */
	if (!cpus_overlap(worker->cpus, placing->pool->claimed))
		cpus_remove_all(free, placing->pool->claimed);
	spare_pinned_units(placing, load, free);
	load->cpus = cores_for_load(placing, load, choice);
	load->shares_housekeeping = cpus_empty(load->cpus);
	cpus_add_all(placing->taken, load->cpus);
}

/* Those that are tied to a node or to CPUs choose first, and loads last. */
static int turn_of(const struct placing *placing, const struct partition *partition)
{
	auto_cpus cpus_t *required = required_cpus(placing, partition);

	if (partition->node != NO_NODE || partition->near || !cpus_empty(required))
		return 0;
	return partition_is_load(partition) ? 2 : 1;
}

/* The next to choose, or NULL. */
static struct partition *next_to_place(const struct placing *placing, int turn, bool largest_first)
{
	struct partition *next = NULL;

	for_each_item(partition, placing->spec) {
		if (partition->cpus ||
		    (next && count_wanted(placing, partition) <= count_wanted(placing, next)))
			continue;
		if (turn_of(placing, partition) == turn)
			next = partition;
		if (next && !largest_first)
			break;
	}
	return next;
}

static int place_in_turns(struct placing *placing, bool largest_first)
{
	for (int turn = 0; turn <= 2; turn++) {
		for (struct partition *next;
		     (next = next_to_place(placing, turn, largest_first));) {
			if (next->beside_worker)
				choose_load(placing, next, next - 1);
			else if (choose_cores(placing, next) < 0)
				return -1;
		}
	}
	return 0;
}

/* A small partition may have taken a core of the only node on which a large one would fit. */
static int place_the_rest(struct placing *placing)
{
	auto_cpus cpus_t *settled = cpus_copy(placing->taken);
	auto_id_set struct id_set choosing = {0};
	struct partition *all = placing->spec->items;
	bool spills = false;

	for_each_item(partition, placing->spec)
		if (!partition->cpus)
			id_set_add(&choosing, (int)(partition - all));
	if (place_in_turns(placing, false) < 0)
		return -1;
	for_each_id(index, &choosing) {
		auto_cpus cpus_t *nodes = cores_nodes(placing->topology, all[index].cpus);

		spills |= cpus_count(nodes) > 1 && !all[index].beside_worker;
	}
	if (!spills)
		return 0;
	for_each_id(index, &choosing)
		hwloc_bitmap_free(TAKE(all[index].cpus));
	hwloc_bitmap_copy(placing->taken, settled);
	return place_in_turns(placing, true);
}

/* The partition to blame for what they all did together: the last that was asked for now. */
static const struct partition *last_asked(const struct spec *spec)
{
	const struct partition *last = spec->items;

	for_each_item(partition, spec)
		if (partition->line || (partition->named_cpus && !last->line))
			last = partition;
	return last;
}

static int place_housekeeping(struct placing *placing)
{
	struct spec *spec = placing->spec;
	struct partition *last = &spec->items[spec->count - 1];
	const cpus_t *usable = placing->pool->usable;

	hwloc_bitmap_free(spec->housekeeping);
	spec->housekeeping = cpus_without(usable, placing->taken);
	/* --load-cpus may name all that the worker leaves. */
	if (cpus_empty(spec->housekeeping) && last->beside_worker && !last->shares_housekeeping) {
		last->shares_housekeeping = true;
		cpus_add_all(spec->housekeeping, last->cpus);
	}
	if (!cpus_empty(spec->housekeeping))
		return 0;
	error_set(placing->error, true, 0,
		  "the partitions cannot have every CPU (%s): leave at least one for housekeeping.",
		  CPUS_TEXT(usable));
	return blame(placing, last_asked(spec), "cpus");
}

static void share_housekeeping(const struct placing *placing, struct partition *load)
{
	const cpus_t *housekeeping = placing->spec->housekeeping;

	hwloc_bitmap_andnot(load->cpus, housekeeping, placing->topology->isolcpus);
	if (cpus_empty(load->cpus))
		cpus_add_all(load->cpus, housekeeping);
	hwloc_bitmap_free(TAKE(load->mems));
}

static int check_isolcpus(const struct placing *placing)
{
	const struct spec *spec = placing->spec;
	const cpus_t *isolcpus = placing->topology->isolcpus;

	if (spec_scope(spec) != ISOLATION_MACHINE)
		return 0;
	if (cpus_within(spec->housekeeping, isolcpus)) {
		error_set(placing->error, true, 0,
			  "this layout leaves housekeeping only CPUs %s, which isolcpus= took from "
			  "the scheduler, and that crashes the kernel. Give a worker those CPUs "
			  "instead.",
			  CPUS_TEXT(spec->housekeeping));
		return blame(placing, last_asked(spec), "cpus");
	}
	for_each_item(partition, spec) {
		if (!partition->balanced || !cpus_overlap(partition->cpus, isolcpus))
			continue;
		error_set(placing->error, true, 0,
			  "%s must be balanced, and isolcpus= rules that out on CPUs %s. Choose "
			  "others.",
			  partition->name, CPUS_TEXT(isolcpus));
		return blame(placing, partition, "cpus");
	}
	return 0;
}

#define CHANGE_AFFINITY "or change its CPUAffinity=."

static int check_own_unit(const struct placing *placing, const struct partition *partition,
			  const struct pinned_unit *unit)
{
	bool is_asked_now = partition->line || !placing->pool->reserved ||
			    !cpus_within(partition->cpus, placing->pool->reserved);

	if (!is_asked_now || cpus_overlap(unit->cpus, partition->cpus))
		return 0;
	error_set(
		placing->error, true, 0,
		"%s could not start on CPUs %s, as its CPUAffinity= is %s. Name some of those with "
		"%s, " CHANGE_AFFINITY,
		unit->name, CPUS_TEXT(partition->cpus), CPUS_TEXT(unit->cpus),
		partition->line ? "cpus" : "--cpus");
	return blame(placing, partition, partition->named_cpus ? "cpus" : "cores");
}

static int check_other_unit(const struct placing *placing, const struct pinned_unit *unit)
{
	const cpus_t *reserved = placing->pool->reserved;
	auto_cpus cpus_t *cpus = cpus_common(unit->cpus, placing->pool->usable);

	if (cpus_overlap(cpus, placing->spec->housekeeping))
		return 0;
	/* A unit that came after the partition is no reason to refuse every later change. */
	if (reserved && cpus_within(cpus, reserved))
		return 0;
	for_each_item(partition, placing->spec) {
		if (!cpus_overlap(cpus, partition->cpus))
			continue;
		error_set(placing->error, true, 0,
			  "with CPUs %s reserved, %s could not start, as its CPUAffinity= is %s. "
			  "Choose "
			  "other CPUs, put it in a partition that has them, " CHANGE_AFFINITY,
			  CPUS_TEXT(partition->cpus), unit->name, CPUS_TEXT(unit->cpus));
		return blame(placing, partition, partition->named_cpus ? "cpus" : "cores");
	}
	return 0;
}

static int check_pinned_units(const struct placing *placing)
{
	for_each_item(unit, &placing->pool->pinned_units) {
		const struct partition *its = partition_of(placing->spec, unit);

		if ((its ? check_own_unit(placing, its, unit) : check_other_unit(placing, unit)) <
		    0)
			return -1;
	}
	return 0;
}

/* A service does not pin its threads, so without balancing they would share one CPU. */
static void decide_balance(const struct placing *placing, struct partition *partition,
			   struct strings *warnings)
{
	const cpus_t *isolcpus = placing->topology->isolcpus;

	if (partition_is_for_vcpus(partition))
		partition->balance_is_open = false;
	if (!partition->balance_is_open || cpus_count(partition->cpus) == 1)
		return;
	bool is_possible = !cpus_overlap(partition->cpus, isolcpus);

	partition->balance_is_open = is_possible && !partition_has_program(partition);
	if (!partition_has_program(partition))
		return;
	partition->balanced = is_possible;
	if (!is_possible)
		strings_add(
			warnings,
			"the kernel spreads no threads over %s's CPUs, as isolcpus= names %s. Pin "
			"the program's threads, or name other CPUs.",
			partition->name, CPUS_TEXT(isolcpus));
}

static bool has_mixed_speeds(const struct topology *topology, const cpus_t *cpus)
{
	int speed = topology_core_of(topology, hwloc_bitmap_first(cpus))->speed;

	for_each_cpu(cpu, cpus)
		if (topology_core_of(topology, cpu)->speed != speed)
			return true;
	return false;
}

/* What may make a partition slower or noisier than its user expects. */
static void advise_on_cpus(const struct topology *topology, const struct partition *partition,
			   struct strings *warnings)
{
	const char *name = partition->name;
	auto_cpus cpus_t *nodes = cores_nodes(topology, partition->cpus);
	auto_cpus cpus_t *apart = cores_without(topology, topology->online, partition->cpus);
	auto_cpus cpus_t *siblings = cpus_without(topology->online, apart);
	int lowest = hwloc_bitmap_first(topology->online);
	int near = partition->near ? device_node(topology->root, partition->near) : NO_NODE;

	cpus_remove_all(siblings, partition->cpus);
	if (!cpus_empty(siblings))
		strings_add(
			warnings,
			"%s's CPUs split a physical core: whatever runs on SMT sibling%s %s will "
			"slow it.",
			name, PLURAL(cpus_count(siblings)), CPUS_TEXT(siblings));
	if (cpus_has(partition->cpus, lowest))
		strings_add(warnings,
			    "CPU %d does kernel work that cannot move, so it makes %s noisy.",
			    lowest, name);
	if (cpus_count(nodes) > 1)
		strings_add(warnings,
			    "%s's CPUs span nodes %s, so some of its memory will be remote.", name,
			    CPUS_TEXT(nodes));
	if (!cpus_equal(nodes, partition->mems))
		strings_add(warnings,
			    "%s's memory is not local: its own node has no usable memory, and the "
			    "nearest is node %s.",
			    name, CPUS_TEXT(partition->mems));
	if (near != NO_NODE && !cpus_has(nodes, near))
		strings_add(warnings, "%s is far from %s: no core of node %d can be spared.", name,
			    partition->near, near);
	if (has_mixed_speeds(topology, partition->cpus))
		strings_add(warnings, "%s's cores are not all equally fast.", name);
}

int spec_place(struct spec *spec, const struct cpu_pool *pool, struct strings *warnings,
	       struct error *error)
{
	auto_cpus cpus_t *taken = cpus_new();
	struct placing placing = {
		.spec = spec,
		.pool = pool,
		.topology = pool->topology,
		.taken = taken,
		.warnings = warnings,
		.error = error,
	};

	if (place_the_settled(&placing) < 0)
		return -1;
	if (cpus_count(pool->usable) < 2)
		return fail_input(error,
				  "too few CPUs: two are needed, and only CPU %s can be used.",
				  CPUS_TEXT(pool->usable));
	if (place_the_rest(&placing) < 0)
		return -1;
	if (place_housekeeping(&placing) < 0)
		return -1;
	for_each_item(partition, spec) {
		if (partition->shares_housekeeping)
			share_housekeeping(&placing, partition);
		decide_balance(&placing, partition, warnings);
		if (rules_check_placed(spec, partition, error) < 0)
			return -1;
		if (partition->mems)
			continue;
		partition->mems = topology_mems_of(pool->topology, partition->cpus);
		if (!partition_is_load(partition))
			advise_on_cpus(pool->topology, partition, warnings);
	}
	if (check_pinned_units(&placing) < 0)
		return -1;
	return check_isolcpus(&placing);
}
