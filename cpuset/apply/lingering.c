#include "cpuset/apply/lingering.h"

#include "base/alloc.h"
#include "cpuset/write/systemd.h"
#include "machine/cgroup_tree.h"
#include "machine/host.h"
#include "machine/systemd_units.h"

#define HOLDER "quietcore.slice"
#define PROBE "quietcoreprobe.slice"

static char *child_of(const char *slice, const char *name)
{
	if (same_text(slice, ROOT_SLICE))
		return must_copy(name);
	return must_format("%.*s-%s", (int)(strlen(slice) - strlen(".slice")), slice, name);
}

static bool is_child_named(const char *slice, const char *name)
{
	const char *dash = strrchr(slice, '-');

	return same_text(dash ? dash + 1 : slice, name);
}

/* The slice that a spec starts a unit in, or NULL. */
static const char *slice_in(const struct spec *spec, const char *unit)
{
	for_each_item(partition, spec)
		for_each_item(name, &partition->units)
			if (unit_is_instance_of(unit, *name))
				return partition->cgroup;
	return NULL;
}

static bool will_linger(const struct change *change, const char *cgroup)
{
	const char *unit = cgroup_leaf(cgroup);
	const char *wanted = slice_in(change->spec, unit);
	auto_free char *slice = slice_of_cgroup(cgroup);

	if (wanted)
		return !same_text(slice, wanted);
	return same_text(slice, slice_in(&change->recorded->in_force, unit)) ||
	       same_text(slice, slice_in(&change->recorded->unfinished, unit));
}

/* The kernel lists cpuset first. The partitions see to that one. */
static char *limiting_controllers(const struct hierarchy *hierarchy, const char *cgroup)
{
	auto_free char *all = hierarchy_read(hierarchy, cgroup, "cgroup.subtree_control");

	if (!all)
		return must_copy("");
	return must_copy(starts_with(all, CONTROLLER) ? all + strlen(CONTROLLER) : all);
}

int lingering_hold_limits(const struct change *change, struct error *error)
{
	auto_strings struct strings cgroups = {0};

	running_unit_cgroups(&cgroups);
	for_each_item(cgroup, &cgroups) {
		auto_free char *parent = cgroup_parent(*cgroup);
		auto_free char *slice = slice_of_cgroup(*cgroup);
		auto_free char *holder = child_of(slice, HOLDER);
		auto_free char *place = slice_cgroup(holder);

		if (!will_linger(change, *cgroup) || hierarchy_has(change->hierarchy, place))
			continue;
		auto_free char *controllers = limiting_controllers(change->hierarchy, parent);

		if (systemd_start_empty_slice(holder,
					      "Keeps limits in force until a service restarts",
					      controllers, error) < 0)
			return -1;
	}
	return 0;
}

static bool lingers(const char *cgroup)
{
	auto_free char *slice = slice_of_cgroup(cgroup);
	struct error ignored;
	auto_json *unit = systemd_describe(cgroup_leaf(cgroup), &ignored);

	/* One that was masked as it ran is in no slice at all. In any other doubt the holder stays.
	 */
	return !unit_says(unit, "LoadState", "masked") &&
	       !same_text(json_get_text(unit, "Slice"), slice);
}

static int stop(const struct hierarchy *hierarchy, const char *cgroup, struct error *error)
{
	const char *slice = cgroup_leaf(cgroup);
	struct error ignored;
	auto_json *unit = systemd_describe(slice, &ignored);

	/* A unit that is to move there has its cgroup made, which only a running slice removes. */
	if (unit && unit_is_down(unit) && hierarchy_has(hierarchy, cgroup) &&
	    systemd_start(slice, error) < 0)
		return -1;
	if (systemd_stop_alone(slice, error) < 0 && hierarchy_has(hierarchy, cgroup))
		return -1;
	if (hierarchy_has(hierarchy, cgroup))
		return fail(error, "systemd stopped /%s, but its cgroup is still there.", cgroup);
	return 0;
}

int lingering_review_cpuset(const struct hierarchy *hierarchy, const char *cgroup,
			    struct error *error)
{
	auto_free char *probe = child_of(*cgroup ? cgroup_leaf(cgroup) : ROOT_SLICE, PROBE);
	auto_free char *place = slice_cgroup(probe);

	if (!hierarchy_has(hierarchy, place) &&
	    systemd_start_empty_slice(probe, "Has systemd review the cpuset controller", CONTROLLER,
				      error) < 0)
		return -1;
	if (stop(hierarchy, place, error) < 0)
		return -1;
	return systemd_catch_up(error);
}

static int clear_holder(const struct hierarchy *hierarchy, const char *holder,
			struct lingering *left, struct error *error)
{
	auto_free char *slice = cgroup_parent(holder);
	auto_strings struct strings cgroups = {0};
	size_t awaited = left->awaited.count;

	running_unit_cgroups(&cgroups);
	for_each_item(cgroup, &cgroups) {
		auto_free char *parent = cgroup_parent(*cgroup);

		if (same_text(parent, slice) && ends_with(*cgroup, ".service") && lingers(*cgroup))
			strings_add(&left->awaited, "%s", *cgroup);
	}
	return left->awaited.count > awaited ? 0 : stop(hierarchy, holder, error);
}

/* Slice= implies Requires=, also for a unit that has no process there now. */
static bool is_needed(const struct hierarchy *hierarchy, const char *name)
{
	auto_free char *holder = child_of(name, HOLDER);
	auto_free char *place = slice_cgroup(holder);
	struct error ignored;

	/* A holder that is left now would stay running, with no cgroup by which to find it. */
	if (cgroup_is_populated(hierarchy, name) || hierarchy_has(hierarchy, place))
		return true;
	auto_json *slice = systemd_describe(name, &ignored);

	for_each_member(user, json_object_get(slice, "RequiredBy")) {
		auto_json *unit = systemd_describe(json_string_value(user), &ignored);

		if (!unit_is_down(unit) && !unit_is_slice(json_string_value(user)))
			return true;
	}
	return !slice;
}

static int clear_slice(const struct state *state, const char *slice, struct lingering *left,
		       struct error *error)
{
	bool is_ours = slice_is_ours(slice);

	if (!is_ours && !strings_have(&state->recorded.started_slices, slice))
		return 0;
	if (journal_owns(&state->recorded, slice))
		return 0;
	if (!is_needed(&state->hierarchy, slice))
		return stop(&state->hierarchy, slice, error);
	if (is_ours) {
		strings_add(&left->slices, "%s", slice);
		strings_add(&left->awaited, "%s", slice);
	}
	return 0;
}

int lingering_clear(const struct state *state, struct lingering *left, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	int status = 0;

	if (state->hierarchy.version != 2 || !machine_runs_systemd())
		return 0;
	cgroup_tree_read_outline(&state->hierarchy, &tree);
	for (size_t i = tree.count; i-- > 1;) {
		const struct cgroup_entry *entry = &tree.items[i];
		auto_free char *unit = system_unit_above(entry->name);

		if (is_child_named(cgroup_leaf(entry->name), HOLDER) && !unit)
			status |= clear_holder(&state->hierarchy, entry->name, left, error);
		else if (is_child_named(cgroup_leaf(entry->name), PROBE) && !unit)
			status |= stop(&state->hierarchy, entry->name, error);
		else if (entry->top_level)
			status |= clear_slice(state, entry->name, left, error);
	}
	return status;
}

void lingering_free(struct lingering *left)
{
	strings_free(&left->slices);
	strings_free(&left->awaited);
}
