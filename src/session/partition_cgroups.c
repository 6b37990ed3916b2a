#include "session/partition_cgroups.h"

#include "base/alloc.h"
#include "cpuset/systemd.h"
#include "machine/host.h"
#include "machine/units.h"
#include "spec/names.h"
#include "spec/program.h"
#include "spec/workload.h"

static bool can_have_slices(const struct state *state)
{
	return state->hierarchy.version == 2 && machine_runs_systemd();
}

/* Only root may ask systemd. A template has no id of its own. */
static int resolve_alias(char **unit, struct error *error)
{
	if (geteuid() != 0 || strstr(*unit, "@."))
		return 0;
	char *id = systemd_unit_id(*unit, error);

	if (!id)
		return -1;
	free(*unit);
	*unit = id;
	return 0;
}

static int refuse_slices(const struct state *state, struct error *error)
{
	if (!machine_runs_systemd())
		return fail_input(error,
				  "it needs systemd, which is not running here. Start the program "
				  "with 'quietcore run --in NAME', or adopt its PID.");
	return fail_input(
		error,
		"it needs cpuset on cgroup v2, and this machine has %s. Use 'adopt = UNIT', "
		"which works there, or boot with systemd.unified_cgroup_hierarchy=1.",
		state->hierarchy.version ? "it on v1" : "none");
}

static int check_partition(const struct spec *spec, struct partition *partition,
			   const struct state *state, struct error *error)
{
	if ((partition->units.count || partition->slice) && !can_have_slices(state)) {
		refuse_slices(state, error);
		return spec_blame(spec, partition, workload_slice_key(partition), error);
	}
	for_each_item(unit, &partition->units)
		if (resolve_alias(unit, error) < 0)
			return spec_blame(spec, partition, KEY_UNITS, error);
	if (!partition->adoption.unit)
		return 0;
	if (!machine_runs_systemd())
		refuse_slices(state, error);
	else if (resolve_alias(&partition->adoption.unit, error) == 0)
		return 0;
	return spec_blame(spec, partition, KEY_ADOPT, error);
}

int resolve_units(struct spec *spec, const struct state *state, struct error *error)
{
	for_each_item(partition, spec) {
		if (partition->cgroup)
			continue;
		if (check_partition(spec, partition, state, error) < 0)
			return -1;
		if (workload_check(spec, partition, error) < 0)
			return -1;
	}
	return 0;
}

static bool can_nest(const struct hierarchy *hierarchy)
{
	auto_free char *isolated = hierarchy_read(hierarchy, "", "cpus.isolated");

	return isolated != NULL;
}

/* The cgroup that has a thread's process, leaving out any partition that we made inside it. */
static char *host_of(pid_t tid, const struct state *state)
{
	auto_free char *group = cgroup_of_task(tid);

	if (group && notes_have(&state->ledger.groups, group) && !unit_is_slice(group))
		return cgroup_parent(group);
	return TAKE(group);
}

/* A threaded child can take threads only from the cgroup right above it. */
static int find_host(const struct partition *partition, const struct pids *tids,
		     const struct state *state, char **host, struct error *error)
{
	auto_free char *program = program_describe(partition);

	for_each_item(tid, tids) {
		auto_free char *group = host_of(*tid, state);

		if (group && !*host)
			*host = TAKE(group);
		if (group && !same_text(group, *host))
			return fail(
				error,
				"%s is spread over several cgroups, such as /%s and /%s. Adopt one "
				"of its processes by its PID.",
				program, *host, group);
	}
	return 0;
}

static int refuse_nesting(const struct spec *spec, const struct partition *partition,
			  struct error *error)
{
	error_set(
		error, false, 0,
		"this kernel cannot make a partition inside the program's own cgroup; that takes "
		"Linux 6.12 or later. With %s it moves out of that cgroup instead, and so escapes "
		"its limits and accounting until teardown. A service can be started in a partition "
		"with 'units =' and lose nothing.",
		partition->line ? "'leave-cgroup = yes'" : "--leave-cgroup");
	return spec_blame(spec, partition, KEY_ADOPT, error);
}

static int follow_program(const struct spec *spec, struct partition *partition,
			  const struct state *state, struct error *error)
{
	bool nests = state->hierarchy.version == 2 && !partition->adoption.leaves_cgroup;
	auto_free char *group = name_to_group(partition->name);
	auto_pids struct pids tids = {0};
	auto_free char *host = NULL;

	if (nests && !can_nest(&state->hierarchy))
		return refuse_nesting(spec, partition, error);
	if (!partition->cgroup)
		partition->cgroup = must_copy(group);
	program_threads(partition, &state->hierarchy, &tids);
	partition->dormant = tids.count == 0;
	if (nests && find_host(partition, &tids, state, &host, error) < 0)
		return -1;
	if (!host)
		return 0;
	free(partition->cgroup);
	partition->cgroup = *host ? must_format("%s/%s", host, group) : TAKE(group);
	return 0;
}

int follow_adopted_programs(struct spec *spec, const struct state *state, struct error *error)
{
	for_each_item(partition, spec) {
		if (!partition_is_adopted(partition))
			continue;
		if (follow_program(spec, partition, state, error) < 0)
			return -1;
	}
	return 0;
}

static char *choose_cgroup(const struct partition *partition, const struct partition *before,
			   const struct state *state)
{
	bool was_plain = before && !before->slice && !partition_is_adopted(before);

	if (partition->slice)
		return must_copy(partition->slice);
	if (partition->units.count)
		return name_to_slice(partition->name);
	/* A new home would turn out the programs that run in the old one. */
	if (was_plain && before->machine.scope == partition->machine.scope)
		return must_copy(before->cgroup);
	if (partition->line && partition->machine.scope == ISOLATION_MACHINE &&
	    can_have_slices(state))
		return name_to_slice(partition->name);
	return name_to_group(partition->name);
}

int assign_cgroups(struct spec *spec, const struct state *state, const struct spec *in_force,
		   struct error *error)
{
	for_each_item(partition, spec) {
		const struct partition *before =
			in_force ? spec_find(in_force, partition->name) : NULL;

		if (!partition->cgroup && !partition_is_adopted(partition))
			partition->cgroup = choose_cgroup(partition, before, state);
	}
	return follow_adopted_programs(spec, state, error);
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
