#include "control/placing.h"

#include "base/alloc.h"
#include "control/units.h"
#include "cpuset/home/home.h"
#include "cpuset/plan/memory.h"
#include "cpuset/write/unit_files.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/systemd_units.h"
#include "spec/file.h"
#include "spec/flags.h"
#include "spec/program.h"
#include "spec/rules.h"
#include "spec/steering.h"

void topology_lend_cpus(struct topology *topology, const struct state *state)
{
	auto_free char *our_group = cgroup_of_task(getpid());

	if (!topology_is_this_machine(topology))
		return;
	if (our_group && journal_owns(&state->recorded, our_group))
		cpus_add_all(topology->allowed, topology->online);
	cpus_add_all(topology->allowed, state->recorded.touched);
	for_each_item(partition, &state->recorded.in_force)
		cpus_add_all(topology->allowed, partition->cpus);
	cpus_keep_only(topology->allowed, topology->online);
}

/* A narrowed group still has its claim on what it will get back. */
static void add_claim(const struct state *state, const struct cgroup_entry *entry, cpus_t *claimed)
{
	auto_free char *path = hierarchy_path(&state->hierarchy, entry->name, "cpus");
	const struct saved_value *saved = saved_value_find(&state->recorded, path);
	auto_cpus cpus_t *original = cpus_from_list_or_empty(saved ? saved->original : "");

	cpus_add_all(claimed, entry->claimed);
	cpus_add_all(claimed, original);
}

/* Root may reserve CPUs and nodes that its own cgroup was kept off. */
static void open_whole_machine(struct topology *topology, const struct state *state,
			       struct cpu_pool *pool)
{
	const struct hierarchy *hierarchy = &state->hierarchy;
	const char *file = hierarchy->version == 2 ? "mems.effective" : "mems";
	auto_cpus cpus_t *mems = hierarchy_read_cpus(hierarchy, "", file);
	auto_cgroup_tree struct cgroup_tree tree = {0};

	if (mems)
		cpus_add_all(topology->memory_nodes, mems);
	cgroup_tree_read(hierarchy, &tree);
	cpus_add_all(pool->usable, tree.items[0].effective);
	for_each_item(entry, &tree) {
		if (journal_owns(&state->recorded, entry->name))
			continue;
		if (!entry->top_level) {
			cpus_add_all(pool->claimed, entry->claimed);
			continue;
		}
		auto_cpus cpus_t *theirs = cgroup_exclusive_cpus(entry);

		cpus_remove_all(theirs, state->recorded.touched);
		cpus_remove_all(pool->usable, theirs);
		if (!slice_is_ours(entry->name))
			add_claim(state, entry, pool->claimed);
	}
	cpus_keep_only(pool->usable, topology->online);
}

void cpu_pool_read(struct topology *topology, const struct state *state, enum isolation scope,
		   struct cpu_pool *pool)
{
	bool is_here = state && topology_is_this_machine(topology);

	if (is_here)
		topology_lend_cpus(topology, state);
	*pool = (struct cpu_pool){
		.topology = topology,
		.usable = cpus_copy(topology->allowed),
		.claimed = cpus_new(),
	};
	if (is_here && state->hierarchy.version && scope == ISOLATION_MACHINE)
		open_whole_machine(topology, state, pool);
}

/* Adds what units ask for with CPUAffinity=, for a spec that is to be placed on this machine. */
static void cpu_pool_add_units(struct cpu_pool *pool, const struct spec *spec,
			       const struct state *state)
{
	pool->reserved = state->recorded.touched;
	units_find_pinned(spec, pool);
	for_each_item(unit, &pool->pinned_units)
		cpus_add_all(pool->claimed, unit->cpus);
}

/* A slice that is to be a partition keeps the CPUs that it holds, unless the spec names others. */
static void take_slice_cpus(struct partition *partition, const struct state *state,
			    const struct spec *in_force)
{
	bool is_placed_by_user = partition->named_cpus || partition->cores_given ||
				 partition->node != NO_NODE || partition->near;

	if (!partition->slice || partition->cpus || is_placed_by_user)
		return;
	const struct partition *before = in_force ? spec_find(in_force, partition->name) : NULL;
	auto_free char *held = hierarchy_read(&state->hierarchy, partition->slice, "cpus");

	if (before && same_text(before->slice, partition->slice))
		partition->named_cpus = must_copy_optional(before->named_cpus);
	else if (held && *held)
		partition->named_cpus = TAKE(held);
}

static int check_irqs(const struct spec *spec, struct strings *warnings, struct error *error)
{
	auto_irqs struct irqs irqs = {0};

	for_each_item(partition, spec)
		if (partition->irqs.count && !irqs.count)
			irqs_read("", &irqs);
	steering_find_devices("", spec, &irqs);
	return steering_check(spec, &irqs, warnings, error);
}

/* For adopt --pin: a CPU for each thread that it names, and one for all the others. */
static void count_needed_cpus(struct partition *partition, const struct hierarchy *hierarchy)
{
	auto_pids struct pids tids = {0};
	bool has_others = false;
	struct task task;

	if (partition->cpus || !partition->adoption.by_command || !partition->rules.count ||
	    partition_is_for_vcpus(partition))
		return;
	program_threads(partition, hierarchy, &tids);
	for_each_item(tid, &tids) {
		if (!task_read(*tid, &task) || !program_wants(partition, &task))
			continue;
		if (rule_for(partition, &task))
			partition->least_cpus++;
		else
			has_others = true;
	}
	/* Without --threads, the program's next thread or child comes in too. */
	partition->least_cpus += has_others || !partition->adoption.threads.count;
}

int place_on_machine(struct spec *spec, struct topology *topology, const struct state *state,
		     const struct spec *in_force, struct strings *warnings, struct error *error)
{
	auto_cpu_pool struct cpu_pool pool = {0};

	if (units_resolve(spec, state, error) < 0 || workloads_check_apart(spec, error) < 0)
		return -1;
	if (homes_choose(spec, state, in_force, warnings, error) < 0)
		return -1;
	cpu_pool_read(topology, state, spec_scope(spec), &pool);
	cpu_pool_add_units(&pool, spec, state);
	pool.in_force = in_force;
	for_each_item(partition, spec) {
		take_slice_cpus(partition, state, in_force);
		count_needed_cpus(partition, &state->hierarchy);
		rules_add_vcpus(partition);
	}
	if (spec_place(spec, &pool, warnings, error) < 0)
		return -1;
	if (homes_divide(spec, state, error) < 0 || memory_check(spec, state, error) < 0)
		return -1;
	homes_await_restarts(spec, in_force);
	return check_irqs(spec, warnings, error);
}

int check_real_machine(const struct topology *topology, struct error *error)
{
	if (topology_is_this_machine(topology))
		return 0;
	return fail_input(error,
			  "an HWLOC_ variable makes hwloc describe another machine. Unset it.");
}

int preview_open(struct preview *preview, const char *sysroot, struct error *error)
{
	if (topology_load(&preview->topology, sysroot, WITH_CACHES, error) < 0)
		return -1;
	if (sysroot)
		return 0;
	return state_open(&preview->state, JOURNAL_READ, &preview->warnings, error);
}

int preview_open_gently(struct preview *preview, struct error *error)
{
	if (state_open(&preview->state, JOURNAL_READ, &preview->warnings, error) < 0)
		return -1;
	bool is_up = preview->state.recorded.in_force.count > 0;

	return topology_load(&preview->topology, NULL, is_up ? WITHOUT_SPEEDS : WITH_CACHES, error);
}

int preview_place(struct preview *preview, const struct spec_flags *flags, struct error *error)
{
	const struct state *state = *preview->topology.root ? NULL : &preview->state;
	auto_cpu_pool struct cpu_pool pool = {0};

	cpu_pool_read(&preview->topology, state, flags->scope, &pool);
	if (spec_from_flags(flags, &preview->spec, error) < 0)
		return -1;
	if (state)
		cpu_pool_add_units(&pool, &preview->spec, state);
	if (spec_place(&preview->spec, &pool, &preview->warnings, error) < 0)
		return -1;
	explain_choice(&preview->spec, &pool, &preview->reasons);
	return 0;
}

int preview_place_file(struct preview *preview, const char *path, struct error *error)
{
	const struct state *state = &preview->state;
	auto_cpu_pool struct cpu_pool pool = {0};

	if (spec_read_file(path, &preview->spec, error) < 0)
		return -1;
	if (!*preview->topology.root)
		return place_on_machine(&preview->spec, &preview->topology, state,
					&state->recorded.in_force, &preview->warnings, error);
	cpu_pool_read(&preview->topology, NULL, spec_scope(&preview->spec), &pool);
	return spec_place(&preview->spec, &pool, &preview->warnings, error);
}

cpus_t *preview_reserved_now(const struct preview *preview)
{
	const struct state *state = &preview->state;
	cpus_t *reserved = cpus_new();

	for_each_item(partition, &state->recorded.in_force)
		if (group_isolation(&state->hierarchy, partition->cgroup) == ISOLATION_MACHINE)
			cpus_add_all(reserved, partition->cpus);
	return reserved;
}

void preview_free(struct preview *preview)
{
	topology_free(&preview->topology);
	spec_free(&preview->spec);
	strings_free(&preview->reasons);
	strings_free(&preview->warnings);
	state_close(&preview->state);
}
