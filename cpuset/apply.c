#include "cpuset/apply.h"

#include "cpuset/apply_value.h"
#include "cpuset/member_pins.h"
#include "cpuset/members.h"
#include "cpuset/pins.h"
#include "cpuset/realtime.h"
#include "cpuset/write.h"
#include "machine/cgroup_tree.h"

static int create_group(const struct change *change, const char *group, struct error *error)
{
	journal_add(change->journal, RECORD_GROUP, group);
	if (change_commit(change, error) < 0)
		return -1;
	notes_add(&change->ledger->groups, "%s", group);
	change->outcome->groups++;
	return group_create(change->hierarchy, group, error);
}

static int remove_group(const struct change *change, const char *group, struct error *error)
{
	if (members_disband(change, group, error) < 0)
		return -1;
	change->outcome->groups++;
	return 0;
}

static int set_group_value(const struct change *change, const struct step *step,
			   struct error *error)
{
	auto_free char *before = hierarchy_read(change->hierarchy, step->group, step->file);

	if (before && value_equal(step->type, before, step->value, NULL))
		return 0;
	if (group_set(change->hierarchy, step->group, step->file, step->value, error) < 0) {
		if (error->code == EINVAL && same_text(step->value, "isolated"))
			error_append(error,
				     " Isolated partitions need Linux 6.1 or later; own scope "
				     "works without.");
		return -1;
	}
	auto_free char *after = hierarchy_read(change->hierarchy, step->group, step->file);

	if (step->unchecked || (after && value_equal(step->type, after, step->value, NULL)))
		return 0;
	return fail(error, "%s of cgroup /%s took '%.200s' but now reads '%.200s'.", step->file,
		    step->group, step->value, after ? after : "");
}

static int enable_controller(const struct change *change, struct error *error)
{
	journal_add(change->journal, RECORD_CONTROLLER, NULL);
	if (change_commit(change, error) < 0)
		return -1;
	return group_delegate(change->hierarchy, "", true, error);
}

static bool uses_controller(const struct cgroup_entry *entry)
{
	if (!cpus_empty(entry->claimed) || !cpus_empty(entry->mems) ||
	    !cpus_empty(entry->exclusive))
		return true;
	return entry->delegates || cgroup_is_exclusive(entry);
}

/* Disabling it would silently drop a limit or a partition that someone has set since. */
static int disable_controller(const struct change *change, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read(change->hierarchy, &tree);
	for_each_item(entry, &tree) {
		if (!entry->top_level || !uses_controller(entry))
			continue;
		if (ledger_owns(change->ledger, entry->name))
			return fail(error, "the cpuset controller stays enabled while /%s remains.",
				    entry->name);
		notes_add(&change->outcome->kept,
			  "the cpuset controller stays enabled, as cgroup /%s now uses it",
			  entry->name);
		return 0;
	}
	return group_delegate(change->hierarchy, "", false, error);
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
		return enable_controller(change, error);
	case STEP_DISABLE_CONTROLLER:
		return disable_controller(change, error);
	case STEP_CREATE_GROUP:
		return create_group(change, step->group, error);
	case STEP_REMOVE_GROUP:
		return remove_group(change, step->group, error);
	case STEP_GUARD_GROUP:
		return group_delegate(change->hierarchy, step->group, true, error);
	case STEP_SET_GROUP:
		return set_group_value(change, step, error);
	case STEP_SWEEP:
		return members_sweep(change, step->group, error);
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
