#include "cpuset/home/home.h"

#include "base/alloc.h"
#include "base/shell.h"
#include "cpuset/home/members.h"
#include "cpuset/home/vcpus.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/systemd.h"
#include "machine/cgroup_tree.h"
#include "machine/containers.h"
#include "machine/host.h"
#include "machine/systemd_units.h"
#include "spec/program.h"
#include "spec/spec.h"

int home_enter_directly(const struct hierarchy *hierarchy, const char *cgroup, struct error *error)
{
	return group_return(hierarchy, cgroup, getpid(), error);
}

int home_check_nesting(const struct site *site, struct error *error)
{
	if (nesting_is_supported(&site->state->hierarchy))
		return 0;
	return fail(error, "this kernel cannot isolate %s in its own cgroup; that takes Linux 6.8.",
		    site->program);
}

extern const struct home home_group, home_slice, home_in_place, home_child;

const struct home *home_of(enum home_kind kind)
{
	static const struct home *const homes[HOME_KIND_COUNT] = {
		[HOME_GROUP] = &home_group,
		[HOME_SLICE] = &home_slice,
		[HOME_IN_PLACE] = &home_in_place,
		[HOME_CHILD] = &home_child,
	};

	return homes[kind];
}

static void site_free(struct site *site)
{
	free(site->program);
	free(site->cgroup);
	json_decref(site->unit);
	pids_free(&site->tids);
}

static void describe_unit(struct site *site, const char *unit)
{
	struct error ignored;

	if (machine_runs_systemd())
		site->unit = systemd_describe(unit, &ignored);
}

static void find_unit(const struct partition *partition, struct site *site)
{
	const char *unit = partition->adoption.unit;

	describe_unit(site, unit);
	const char *known = json_get_text(site->unit, "ControlGroup");

	site->cgroup = *known ? must_copy(known + 1) : unit_cgroup(unit);
	if (!site->cgroup && site->unit)
		site->cgroup = unit_next_cgroup(site->unit);
	if (!site->cgroup)
		site->cgroup = unit_cgroup_in("system.slice", unit);
}

/* A process in or below a cgroup that neither is nor descends from a known one; or 0. */
static pid_t find_stranger(const struct hierarchy *hierarchy, const char *cgroup,
			   const struct pids *known)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_id_set struct id_set family = {0};
	auto_pids struct pids tids = {0};

	for_each_item(tid, known)
		id_set_add(&family, *tid);
	cgroup_tree_read_below(hierarchy, cgroup, &tree);
	threads_below(hierarchy, &tree, cgroup, &tids);
	for_each_item(tid, &tids) {
		pid_t process = task_process(*tid);
		struct task task = {.parent = process};

		/* It may have been born since the family was listed. */
		while (task.parent > 1 && !id_set_has(&family, task.parent))
			if (!task_read(task.parent, &task))
				task.parent = UNAVAILABLE;
		if (process > 0 && process != getpid() && task.parent >= 0 && task.parent <= 1)
			return process;
	}
	return 0;
}

/* A unit's main process and a container's first one stand for all that their cgroup holds. */
static bool leads_its_cgroup(const struct site *site, pid_t process)
{
	if (cgroup_is_system_unit(site->cgroup) &&
	    json_get_number(site->unit, "MainPID") == process)
		return true;
	return task_inner_tid(process) == 1;
}

/* Where a runtime has put a container one level below its scope, the scope is the better home. */
static void climb_to_unit(struct site *site, const char *unit)
{
	const struct hierarchy *hierarchy = &site->state->hierarchy;
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_pids struct pids own = {0};

	cgroup_tree_read_below(hierarchy, site->cgroup, &tree);
	threads_below(hierarchy, &tree, site->cgroup, &own);
	if (find_stranger(hierarchy, unit, &own))
		return;
	free(site->cgroup);
	site->cgroup = must_copy(unit);
}

static void find_process(struct partition *partition, struct site *site)
{
	const struct state *state = site->state;
	struct adoption *adoption = &partition->adoption;
	auto_free char *group = cgroup_of_task(adoption->process.tid);
	auto_free char *own_group = name_to_group(partition->name);

	if (!group || same_text(group, own_group))
		site->cgroup = must_copy("");
	else if (journal_home(&state->recorded, group) == HOME_CHILD)
		site->cgroup = cgroup_parent(group);
	else
		site->cgroup = TAKE(group);
	if (!*site->cgroup)
		return;
	free(adoption->origin);
	adoption->origin = must_copy(site->cgroup);
	auto_free char *unit = system_unit_above(site->cgroup);

	if (unit)
		describe_unit(site, cgroup_leaf(unit));
	if (!leads_its_cgroup(site, adoption->process.tid))
		site->stranger = find_stranger(&state->hierarchy, site->cgroup, &site->tids);
	if (unit && !site->stranger && !adoption->threads.count)
		climb_to_unit(site, unit);
}

/* Asking an engine is slow, and is needless while no other container could have the name. */
static void follow_name(struct adoption *adoption)
{
	auto_free char *named = NULL;
	struct error ignored;

	if (container_has_company(adoption->origin))
		container_find(adoption->container, &named, &ignored);
	if (!named)
		return;
	free(adoption->origin);
	adoption->origin = TAKE(named);
}

static void find_origin(struct partition *partition, struct site *site)
{
	struct adoption *adoption = &partition->adoption;
	const struct hierarchy *hierarchy = &site->state->hierarchy;

	if (adoption->container)
		program_threads(partition, hierarchy, &site->tids);
	if (site->tids.count) {
		follow_name(adoption);
		pids_free(&site->tids);
	} else if (adoption->container) {
		free(adoption->origin);
		site->is_unknown =
			container_find(adoption->container, &adoption->origin, &site->trouble) < 0;
	} else {
		free(adoption->origin);
		adoption->origin = vm_find(adoption->vm);
	}
	program_threads(partition, hierarchy, &site->tids);
}

static void find_hosted(struct partition *partition, struct site *site)
{
	const struct hierarchy *hierarchy = &site->state->hierarchy;
	auto_strings struct strings vcpus = {0};

	find_origin(partition, site);
	const char *origin = partition->adoption.origin;

	if (origin && partition_is_for_vcpus(partition))
		vm_list_vcpus(hierarchy, origin, &vcpus);
	if (partition_is_for_vcpus(partition))
		partition->least_cpus =
			origin ? (int64_t)vcpus.count : vm_defined_vcpus(partition->adoption.vm);
	if (hierarchy->version != 2 && partition->adoption.container)
		return;
	/* Until it runs, a name that no cgroup has stands in. */
	if (!origin || !site->tids.count)
		site->cgroup = name_to_group(partition->name);
	else if (vcpus.count)
		site->cgroup = must_copy(vcpus.items[0]);
	else
		site->cgroup =
			must_format("%s%s", origin, partition->adoption.vm ? "/emulator" : "");
}

static void site_read(struct partition *partition, const struct state *state, struct site *site)
{
	*site = (struct site){.state = state, .program = program_describe(partition)};
	bool has_cgroup = state->hierarchy.version == 2;

	if (partition_is_hosted(partition)) {
		find_hosted(partition, site);
		return;
	}
	/* systemd first: a start that it no longer tells of has its threads by now. */
	if (has_cgroup && partition->adoption.unit)
		find_unit(partition, site);
	program_threads(partition, &state->hierarchy, &site->tids);
	if (has_cgroup && !partition->adoption.unit && site->tids.count)
		find_process(partition, site);
}

/* A unit that is about to start gets its partition first, unless that depends on its threads. */
static bool is_running(const struct partition *partition, const struct site *site)
{
	if (partition->adoption.is_paused)
		return false;
	if (site->tids.count)
		return true;
	return partition->adoption.unit && partition->home == HOME_IN_PLACE &&
	       unit_is_starting(site->unit);
}

/* Partitions do not nest, and a slice that we have left is about to go. */
static int check_not_ours(const struct site *site, struct error *error)
{
	const struct journal_state *recorded = &site->state->recorded;
	auto_free char *top = must(strndup(site->cgroup, strcspn(site->cgroup, "/")));

	for_each_item(other, &recorded->in_force) {
		bool is_its_own =
			other->home == HOME_IN_PLACE && same_text(other->cgroup, site->cgroup);

		if (other->dormant || is_its_own || !partition_contains(other, site->cgroup))
			continue;
		return fail_input(
			error,
			"%s is in partition %s already. Run 'quietcore teardown%s %s' first.",
			site->program, other->name, other->units.count ? " --restart" : "",
			other->name);
	}
	if (!slice_is_ours(top))
		return 0;
	auto_free char *unit = system_unit_above(site->cgroup);
	auto_free char *word = shell_word(unit ? cgroup_leaf(unit) : top);

	error_set(error, true, 0, "%s still runs in %s, which was a partition.", site->program,
		  top);
	if (ends_with(word, ".scope"))
		return fail_append(error, " Start it again outside first.");
	return fail_append(error, " Run 'systemctl restart %s' first.", word);
}

static bool would_admit(enum home_kind kind, const struct partition *partition,
			const struct site *site)
{
	struct error ignored;
	auto_free char *cgroup = home_of(kind)->admit(partition, site, &ignored);

	return cgroup != NULL;
}

/* Each is tried before it is offered. */
static void offer_other_way(const struct partition *partition, const struct site *site,
			    struct error *error)
{
	struct partition permitted = *partition;
	const char *unit = cgroup_leaf(site->cgroup);
	bool is_unit = site->unit && cgroup_is_system_unit(site->cgroup);
	auto_free char *word = shell_word(unit);

	permitted.adoption.leaves_cgroup = true;
	if (partition->adoption.vm)
		error_append(error, " Give a partition 'slice = machine.slice' in a spec file, "
				    "for all virtual machines.");
	else if (partition->adoption.container)
		error_append(error, " Start it with a partition's slice as its --cgroup-parent.");
	else if (would_admit(HOME_IN_PLACE, partition, site))
		error_append(error, " Adopt it whole, without %s.",
			     partition->line ? "threads" : "--threads");
	else if (would_admit(HOME_GROUP, &permitted, site))
		error_append(error,
			     " With --leave-cgroup it moves out instead, and so escapes its limits "
			     "and accounting until teardown.");
	else if (is_unit && site->stranger && nesting_is_supported(&site->state->hierarchy))
		error_append(error, " 'quietcore adopt --unit %s' takes the whole unit.", word);
	else if (is_unit && ends_with(unit, ".service"))
		error_append(
			error,
			" Give a partition 'units = %s' in a spec file, and run 'quietcore apply "
			"--restart'.",
			unit);
	else
		error_append(error, " Start it with 'quietcore run' instead; or, if it is a "
				    "container, with a partition's slice as its --cgroup-parent.");
}

static int admit_to(enum home_kind kind, struct partition *partition, const struct site *site,
		    struct error *error)
{
	char *cgroup = home_of(kind)->admit(partition, site, error);

	if (!cgroup)
		return -1;
	free(partition->cgroup);
	partition->cgroup = cgroup;
	partition->home = kind;
	return 0;
}

static int admit(struct partition *partition, const struct site *site, struct error *error)
{
	enum home_kind staying = partition->adoption.threads.count ? HOME_CHILD : HOME_IN_PLACE;

	/* On v1, and in the root, it has no cgroup to lose. */
	if (!site->cgroup || !*site->cgroup)
		return admit_to(HOME_GROUP, partition, site, error);
	if (check_not_ours(site, error) < 0)
		return -1;
	if (admit_to(staying, partition, site, error) == 0)
		return 0;
	if (partition->adoption.leaves_cgroup && !partition_is_hosted(partition) &&
	    admit_to(HOME_GROUP, partition, site, error) == 0)
		return 0;
	offer_other_way(partition, site, error);
	return -1;
}

/* systemd will run it as root, and cannot name a program with such characters. */
static bool can_be_helper(const char *program)
{
	for (const char *byte = program; byte && *byte; byte++)
		if ((unsigned char)*byte < ' ' || strchr("\"'\\\x7f", *byte))
			return false;
	return program && program_is_roots(program);
}

static void choose_helper(struct partition *partition, struct strings *warnings)
{
	struct adoption *adoption = &partition->adoption;
	bool needs_one =
		partition->home == HOME_IN_PLACE && ends_with(adoption->unit ?: "", ".service");

	if (needs_one && can_be_helper(adoption->quietcore))
		return;
	free(TAKE(adoption->quietcore));
	if (!needs_one)
		return;
	auto_free char *program = own_program();

	if (can_be_helper(program))
		adoption->quietcore = TAKE(program);
	else
		strings_add(warnings,
			    "when %s restarts, it is isolated again only a moment after it has "
			    "started: "
			    "systemd may not run %s, which others than root can replace. Install "
			    "quietcore, and use that copy.",
			    adoption->unit, program ?: "this program");
}

/* Only its parent would be isolated, and most likely the work is there. */
static int check_descendants(const struct site *site, struct error *error)
{
	for_each_item(tid, &site->tids) {
		auto_free char *group = cgroup_of_task(*tid);
		struct task task;

		if (!group || cgroup_is_within(group, site->cgroup) || !task_read(*tid, &task))
			continue;
		if (task.exiting || task.state == 'Z')
			continue;
		return fail(error,
			    "%s has a descendant in another cgroup, /%s, which is a program of its "
			    "own. "
			    "For that one, run 'quietcore adopt %d'.",
			    site->program, group, task_process(*tid));
	}
	return 0;
}

static int house_new_program(struct partition *partition, const struct partition *before,
			     const struct state *state, struct strings *warnings,
			     struct error *error)
{
	struct adoption *adoption = &partition->adoption;
	CLEANUP(site_free) struct site site = {0};

	if (before && same_text(before->adoption.container, adoption->container))
		adoption->origin = must_copy_optional(before->adoption.origin);
	site_read(partition, state, &site);
	if (site.is_unknown && (site.trouble.bad_input || adoption->by_command)) {
		*error = site.trouble;
		return -1;
	}
	if (site.is_unknown)
		strings_add(warnings, "%s", site.trouble.message);
	if (!adoption->origin && adoption->process.tid && before &&
	    before->adoption.process.tid == adoption->process.tid)
		adoption->origin = must_copy_optional(before->adoption.origin);
	if (adoption->process.tid && site.cgroup && *site.cgroup &&
	    check_descendants(&site, error) < 0)
		return -1;
	if (admit(partition, &site, error) < 0)
		return -1;
	partition->dormant = !is_running(partition, &site);
	choose_helper(partition, warnings);
	return 0;
}

/* Gives whether its program's place is known. */
static bool refresh(struct partition *partition, const struct state *state,
		    struct strings *warnings)
{
	CLEANUP(site_free) struct site site = {0};
	struct error refusal;

	site_read(partition, state, &site);
	partition->dormant = !is_running(partition, &site);
	/* A process stays where it was put, whatever has come to share its cgroup. */
	bool is_settled = partition->adoption.process.tid && partition->home != HOME_CHILD;

	if (site.is_unknown)
		strings_add(warnings, "%s", site.trouble.message);
	if (partition->dormant)
		partition_drop_vcpus(partition);
	if (partition->dormant || is_settled)
		return !site.is_unknown;
	if (admit(partition, &site, &refusal) == 0) {
		choose_helper(partition, warnings);
		vcpus_divide(partition, &state->hierarchy);
		return true;
	}
	if (journal_home(&state->recorded, partition->cgroup) == partition->home &&
	    hierarchy_has(&state->hierarchy, partition->cgroup))
		return true;
	partition->dormant = true;
	partition_drop_vcpus(partition);
	strings_add(warnings, "partition %s is not in effect: %s", partition->name,
		    refusal.message);
	return true;
}

/* systemd would fail to pin its ExecStop= and ExecReload=, which run where it is now. */
static bool needs_its_cpus_outside(const struct spec *spec, const struct partition *partition,
				   const char *cgroup)
{
	struct error ignored;

	if (cgroup_is_within(cgroup, partition->cgroup))
		return false;
	auto_json *unit = systemd_describe(cgroup_leaf(cgroup), &ignored);
	auto_cpus cpus_t *cpus = json_to_cpus(json_object_get(unit, "CPUAffinity"));

	return cpus && cpus_overlap(cpus, partition->cpus) &&
	       !cpus_overlap(cpus, spec->housekeeping);
}

static bool must_await_restart(const struct spec *spec, const struct partition *partition)
{
	auto_strings struct strings cgroups = {0};

	if (partition->machine.scope != ISOLATION_MACHINE)
		return false;
	unit_instance_cgroups(&partition->units, &cgroups);
	for_each_item(cgroup, &cgroups)
		if (needs_its_cpus_outside(spec, partition, *cgroup))
			return true;
	return false;
}

static void end_waits_for_restarts(struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition->units.count && partition->dormant)
			partition->dormant = must_await_restart(spec, partition);
}

int homes_divide(struct spec *spec, const struct state *state, struct error *error)
{
	for_each_item(partition, spec) {
		if (partition->vcpus.count || !partition_is_for_vcpus(partition))
			continue;
		if (partition->least_cpus > cpus_count(partition->cpus) &&
		    (partition->line || !partition->dormant)) {
			error_set(error, true, 0,
				  "%s has %" PRId64
				  " vCPUs, and %s would have only CPUs %s. Give it "
				  "a CPU for each.",
				  partition->adoption.vm, partition->least_cpus, partition->name,
				  CPUS_TEXT(partition->cpus));
			return spec_blame(spec, partition, partition->named_cpus ? "cpus" : "cores",
					  error);
		}
		vcpus_divide(partition, &state->hierarchy);
	}
	return 0;
}

void homes_await_restarts(struct spec *spec, const struct spec *in_force)
{
	for_each_item(partition, spec) {
		const struct partition *before =
			in_force ? spec_find(in_force, partition->name) : NULL;

		if (before && !before->dormant && cpus_equal(before->cpus, partition->cpus))
			continue;
		if (partition->units.count)
			partition->dormant = must_await_restart(spec, partition);
	}
}

bool homes_refresh(struct spec *spec, const struct state *state, struct strings *warnings)
{
	bool are_known = true;

	end_waits_for_restarts(spec);
	for_each_item(partition, spec)
		if (partition_is_adopted(partition) && partition->cgroup)
			are_known &= refresh(partition, state, warnings);
	return are_known;
}

void homes_note_dormant(struct spec *spec, const struct state *state)
{
	auto_strings struct strings ignored = {0};

	end_waits_for_restarts(spec);
	for_each_item(partition, spec) {
		CLEANUP(site_free) struct site site = {0};

		if (!partition_is_adopted(partition))
			continue;
		if (partition_is_hosted(partition) && geteuid() == 0) {
			refresh(partition, state, &ignored);
			continue;
		}
		program_threads(partition, &state->hierarchy, &site.tids);
		if (!site.tids.count && partition->adoption.unit) {
			describe_unit(&site, partition->adoption.unit);
			program_threads(partition, &state->hierarchy, &site.tids);
		}
		partition->dormant = !is_running(partition, &site);
	}
}

static enum home_kind home_for_commands(const struct partition *partition,
					const struct partition *before, const struct state *state)
{
	bool was_plain = before && !before->slice && !partition_is_adopted(before);

	if (partition->slice || partition->units.count)
		return HOME_SLICE;
	/* A new home would turn out the programs that run in the old one. */
	if (was_plain && before->machine.scope == partition->machine.scope)
		return before->home;
	if (!partition->line || partition->machine.scope != ISOLATION_MACHINE)
		return HOME_GROUP;
	return state->hierarchy.version == 2 && machine_runs_systemd() ? HOME_SLICE : HOME_GROUP;
}

static void house_commands(struct partition *partition, const struct partition *before,
			   const struct state *state)
{
	partition->home = home_for_commands(partition, before, state);
	if (partition->slice)
		partition->cgroup = must_copy(partition->slice);
	else if (partition->home == HOME_SLICE)
		partition->cgroup = name_to_slice(partition->name);
	else
		partition->cgroup = name_to_group(partition->name);
}

/* Only the cgroups show that a process and a unit are one program. */
static bool holds_program_of(const struct partition *holder, const struct partition *adopted)
{
	if (holder == adopted || adopted->home == HOME_GROUP || !partition_is_adopted(adopted))
		return false;
	auto_free char *unit = system_unit_above(adopted->cgroup);

	for_each_item(name, &holder->units)
		if (unit && unit_is_instance_of(cgroup_leaf(unit), *name))
			return true;
	return partition_contains(holder, adopted->cgroup);
}

static int check_apart(const struct spec *spec, struct error *error)
{
	for_each_item(adopted, spec) {
		for_each_item(holder, spec) {
			if (!holds_program_of(holder, adopted))
				continue;
			return fail_input(
				error,
				"partitions %s and %s would hold the same program. Drop one "
				"from the spec, or with 'quietcore teardown NAME'.",
				holder->name, adopted->name);
		}
	}
	return 0;
}

int homes_choose(struct spec *spec, const struct state *state, const struct spec *in_force,
		 struct strings *warnings, struct error *error)
{
	homes_refresh(spec, state, warnings);
	for_each_item(partition, spec) {
		const struct partition *before =
			in_force ? spec_find(in_force, partition->name) : NULL;

		if (partition->cgroup)
			continue;
		if (!partition_is_adopted(partition))
			house_commands(partition, before, state);
		else if (house_new_program(partition, before, state, warnings, error) < 0)
			return spec_blame(spec, partition, workload_adoption_key(partition), error);
	}
	return check_apart(spec, error);
}

void drop_ended_adoptions(struct spec *spec)
{
	for (size_t i = spec->count; i-- > 0;) {
		const struct partition *partition = &spec->items[i];
		struct task_id process = partition->adoption.process;

		if (process.tid && !process_is_alive(process))
			spec_remove(spec, partition->name);
	}
}
