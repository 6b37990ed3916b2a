#include "cpuset/apply.h"

#include "base/alloc.h"
#include "cpuset/adoption.h"
#include "cpuset/apply_value.h"
#include "cpuset/bans.h"
#include "cpuset/cgroups.h"
#include "cpuset/member_pins.h"
#include "cpuset/members.h"
#include "cpuset/pins.h"
#include "cpuset/quieten.h"
#include "cpuset/realtime.h"
#include "cpuset/slices.h"
#include "cpuset/systemd.h"
#include "machine/cgroup_tree.h"
#include "machine/host.h"
#include "machine/partition_types.h"
#include "machine/units.h"

static int create_group(const struct change *change, const struct step *step, struct error *error)
{
	const char *group = step->group;
	bool is_there = hierarchy_has(change->hierarchy, group);

	journal_add(change->journal, RECORD_GROUP, group);
	if (step->kind == STEP_TAKE_SLICE && !is_there)
		journal_add(change->journal, RECORD_STARTED, group);
	if (change_commit(change, error) < 0)
		return -1;
	notes_add(&change->ledger->groups, "%s", group);
	change->outcome->groups++;
	if (step->kind == STEP_TAKE_SLICE)
		return systemd_start(group, error);
	if (step->kind == STEP_CREATE_THREADED)
		return group_create_threaded(change->hierarchy, group, error);
	return group_create(change->hierarchy, group, error);
}

static int release_slice(const struct change *change, const char *slice, struct error *error)
{
	if (slice_release(change, slice, error) < 0)
		return -1;
	journal_add(change->journal, RECORD_RELEASED, slice);
	notes_remove(&change->ledger->groups, slice);
	return change_commit(change, error);
}

static int remove_group(const struct change *change, const char *group, struct error *error)
{
	change->outcome->groups++;
	if (unit_is_slice(group))
		return release_slice(change, group, error);
	if (adoption_send_back(change, group, error) < 0)
		return -1;
	return members_remove_group(change, group, error);
}

/* A slice outlives its partition, so its limits are restored like any other setting. */
static int set_slice_limit(const struct change *change, const struct step *step, char *path,
			   struct error *error)
{
	const struct claim *claim = ledger_claim(change->ledger, path);
	auto_free char *current = value_read(path, step->type, error);
	struct step setting = *step;

	if (!current)
		return -1;
	if (!claim || !claim->written.count) {
		struct claim *first = ledger_add_claim(change->ledger, path, step->type,
						       slice_is_ours(step->group) ? "" : current);

		notes_add(&first->written, "%s", step->value);
		claim = first;
	}
	auto_free char *original = must_copy(claim->original);

	setting.file = path;
	setting.original = original;
	return apply_value(change, &setting, error);
}

static int write_group_value(const struct change *change, const struct step *step,
			     struct error *error)
{
	auto_free char *before = hierarchy_read(change->hierarchy, step->group, step->file);

	if (before && value_equal(step->type, before, step->value, NULL))
		return 0;
	if (group_set(change->hierarchy, step->group, step->file, step->value, error) < 0)
		return -1;
	auto_free char *after = hierarchy_read(change->hierarchy, step->group, step->file);

	if (step->unchecked || (after && value_equal(step->type, after, step->value, NULL)))
		return 0;
	return fail(error, "%s of cgroup /%s took '%.200s' but now reads '%.200s'.", step->file,
		    step->group, step->value, after ? after : "");
}

static int set_partition_type(const struct change *change, const struct step *step,
			      struct error *error)
{
	if (change->ledger->is_fenced && !same_text(step->value, "member"))
		return 0;
	if (write_group_value(change, step, error) == 0)
		return 0;
	if (error->code == EBUSY)
		return fail_append(error, CHILDREN_FIX_TYPE);
	if (error->code != EINVAL || !same_text(step->value, PARTITION_ISOLATED))
		return -1;
	if (partition_support_by_names("") != SUPPORT_UNKNOWN)
		return -1;
	/* Nothing says that "root" is safe here. The next attempt narrows the other cgroups. */
	journal_add(change->journal, RECORD_FENCED, NULL);
	change->ledger->is_fenced = true;
	return change_commit(change, error);
}

static int set_group_value(const struct change *change, const struct step *step,
			   struct error *error)
{
	auto_free char *path = hierarchy_path(change->hierarchy, step->group, step->file);

	if (is_unit_cpuset(change->hierarchy, path))
		return set_slice_limit(change, step, path, error);
	if (same_text(step->file, "cpus.partition"))
		return set_partition_type(change, step, error);
	return write_group_value(change, step, error);
}

static int enable_controller(const struct change *change, const char *group, struct error *error)
{
	if (*group)
		journal_add(change->journal, RECORD_DELEGATED, group, "1");
	else
		journal_add(change->journal, RECORD_CONTROLLER, NULL);
	if (change_commit(change, error) < 0)
		return -1;
	return group_delegate(change->hierarchy, group, true, error);
}

static bool uses_controller(const struct cgroup_entry *entry)
{
	if (!cpus_empty(entry->claimed) || !cpus_empty(entry->mems) ||
	    !cpus_empty(entry->exclusive))
		return true;
	return entry->delegates || cgroup_is_exclusive(entry);
}

/* While tasks are in a cgroup that we narrowed, its list can be widened, but not emptied. */
static bool has_our_leftover_list(const struct change *change, const struct cgroup_entry *entry)
{
	auto_free char *path = hierarchy_path(change->hierarchy, entry->name, "cpus");
	const struct claim *claim = ledger_claim(change->ledger, path);

	if (!claim || !claim->written.count || *claim->original)
		return false;
	auto_cpus cpus_t *online = machine_online_cpus();

	return cpus_within(online, entry->claimed);
}

/* A child of group that has come to use the controller, or NULL. */
static const struct cgroup_entry *find_user(const struct change *change,
					    const struct cgroup_tree *tree, const char *group)
{
	for_each_item(entry, tree) {
		auto_free char *parent = cgroup_parent(entry->name);

		if (!*entry->name || !same_text(parent, group))
			continue;
		cgroup_read_details(change->hierarchy, entry);
		/* A slice of ours may be left with a list that only this can clear. */
		if (slice_is_ours(entry->name) && !entry->delegates && !cgroup_is_exclusive(entry))
			continue;
		if (change->ledger->is_fenced && has_our_leftover_list(change, entry))
			hwloc_bitmap_zero(entry->claimed);
		if (uses_controller(entry))
			return entry;
	}
	return NULL;
}

/* Disabling it would silently drop a limit or a partition that someone has set since. */
static int disable_controller(const struct change *change, const char *group, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read_outline(change->hierarchy, &tree);
	const struct cgroup_entry *user = find_user(change, &tree, group);

	if (user && ledger_owns(change->ledger, user->name))
		return fail(error, "the cpuset controller stays enabled while /%s remains.",
			    user->name);
	if (user)
		notes_add(&change->outcome->kept,
			  "the cpuset controller stays enabled, as cgroup /%s now uses it",
			  user->name);
	else if (group_delegate(change->hierarchy, group, false, error) < 0 &&
		 error->code != ENOENT)
		return -1;
	if (*group)
		journal_add(change->journal, RECORD_DELEGATED, group, "0");
	return 0;
}

static int gather(const struct change *change, const char *group, struct error *error)
{
	for_each_item(partition, change->spec)
		if (same_text(partition->cgroup, group))
			return adoption_gather(change, partition, error);
	return 0;
}

static int reload(const struct change *change, struct error *error)
{
	if (systemd_reload(error) < 0)
		return -1;
	journal_add(change->journal, RECORD_RELOADED, NULL);
	return 0;
}

static int save_pins(const struct change *change, struct error *error)
{
	if (pins_save(change, error) < 0)
		return -1;
	if (change->spec->count && change->ledger->groups.count)
		return member_pins_save(change, error);
	return 0;
}

static int apply_pins(const struct change *change, struct error *error)
{
	if (pins_apply(change, error) < 0)
		return -1;
	if (change->spec->count)
		return member_pins_apply(change, error);
	return 0;
}

static int apply_step(const struct change *change, const struct step *step, struct error *error)
{
	switch (step->kind) {
	case STEP_SAVE_PINS:
		return save_pins(change, error);
	case STEP_APPLY_PINS:
		return apply_pins(change, error);
	case STEP_SET:
		return apply_value(change, step, error);
	case STEP_ENABLE_CONTROLLER:
		return enable_controller(change, step->group, error);
	case STEP_DISABLE_CONTROLLER:
		return disable_controller(change, step->group, error);
	case STEP_CREATE_GROUP:
	case STEP_CREATE_THREADED:
	case STEP_TAKE_SLICE:
		return create_group(change, step, error);
	case STEP_GATHER:
		return gather(change, step->group, error);
	case STEP_RELOAD:
		return reload(change, error);
	case STEP_BAN:
		return bans_apply(change, step, error);
	case STEP_REMOVE_GROUP:
		return remove_group(change, step->group, error);
	case STEP_GUARD_GROUP:
		return group_delegate(change->hierarchy, step->group, true, error);
	case STEP_SET_GROUP:
		return set_group_value(change, step, error);
	case STEP_SWEEP:
		return members_sweep(change, step->group, error);
	case STEP_CYCLE_CPUS:
		return quieten_by_cycling(change, step->value, error);
	case STEP_DRAIN_TIMERS:
		quieten_by_waiting();
		return 0;
	case STEP_STOP_PRESSURE:
		return quieten_pressure(change, step->group, error);
	}
	return 0;
}

static int apply_each(const struct change *change, const struct steps *steps, struct error *error)
{
	for_each_item(step, steps) {
		if (apply_step(change, step, error) == 0)
			continue;
		if (!change->undoing)
			return -1;
		notes_add(&change->outcome->failures, "%s", error->message);
	}
	return change_commit(change, error);
}

int apply_steps(const struct change *change, const struct steps *steps, struct error *error)
{
	realtime_suspend(change);
	int status = apply_each(change, steps, error);

	realtime_resume(change);
	return status;
}
