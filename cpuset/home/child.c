/*
 * A threaded child of the program's cgroup, for some of its threads. A manager cannot list the
 * processes of such a child, so systemd then waits for none but a service's main one.
 */
#include "base/alloc.h"
#include "cpuset/home/home.h"
#include "cpuset/home/members.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/systemd.h"
#include "machine/systemd_units.h"
#include "spec/spec.h"

/* It kills only cgroups that have no children, and would take a neighbour instead. */
static bool is_watched_by_oomd(const char *cgroup)
{
	auto_free char *above = must_copy(cgroup);
	struct error ignored;
	auto_json *oomd = systemd_describe("systemd-oomd.service", &ignored);

	if (!unit_says(oomd, "ActiveState", "active"))
		return false;
	for (;;) {
		auto_json *unit =
			systemd_describe(*above ? cgroup_leaf(above) : ROOT_SLICE, &ignored);
		auto_free char *below = above;

		above = cgroup_parent(below);
		if (unit_says(unit, "ManagedOOMMemoryPressure", "kill") ||
		    unit_says(unit, "ManagedOOMSwap", "kill"))
			return true;
		if (!*below)
			return false;
	}
}

static bool has_several_processes(const struct site *site)
{
	auto_free char *list =
		hierarchy_read(&site->state->hierarchy, site->cgroup, "cgroup.procs");

	return list && strchr(list, '\n');
}

/* What a child would do to a unit, or NULL. */
static const char *harm_to_unit(const struct site *site)
{
	if (!cgroup_is_system_unit(site->cgroup))
		return "the manager of its cgroup could no longer list its processes";
	if (!ends_with(site->cgroup, ".service"))
		return "systemd would stop its scope with SIGKILL at once";
	if (json_is_true(json_object_get(site->unit, "Delegate")))
		return "systemd could run no reload or stop command, as the unit has Delegate=";
	if (unit_says(site->unit, "KillMode", "control-group") && has_several_processes(site))
		return "systemd would stop all but the unit's main process with SIGKILL at once";
	if (is_watched_by_oomd(site->cgroup))
		return "systemd-oomd would kill a neighbour in its place";
	return NULL;
}

static const char *harm_to_cgroup(const struct site *site)
{
	for_each_item(tid, &site->tids) {
		auto_free char *group = cgroup_of_task(*tid);

		if (!group || !*group || journal_owns(&site->state->recorded, group))
			continue;
		if (!same_text(group, site->cgroup))
			return "its threads could not join it, as they are in several cgroups";
	}
	return NULL;
}

static char *admit(const struct partition *partition, const struct site *site, struct error *error)
{
	auto_free char *name = name_to_group(partition->name);
	auto_free char *unit = system_unit_above(site->cgroup);

	if (home_check_nesting(site, error) < 0)
		return NULL;
	/* libvirt's own cgroups are threaded already. */
	const char *harm = unit && !partition->adoption.vm ? harm_to_unit(site) : NULL;

	harm = harm ?: harm_to_cgroup(site);
	if (!harm)
		return must_format("%s/%s", site->cgroup, name);
	error_set(error, false, 0, "some threads of %s cannot have a cgroup of their own: %s.",
		  site->program, harm);
	return NULL;
}

static int take(const struct change *change, const char *cgroup, struct error *error)
{
	return group_create_threaded(change->hierarchy, cgroup, error);
}

const struct home home_child = {
	.is_made_by_us = true,
	.gathers = true,
	.taking = "create, for single threads,",
	.releasing = "let the tasks out of, and remove,",
	.admit = admit,
	.take = take,
	.release = members_remove_group,
	.enter = home_enter_directly,
};
