#include "cpuset/apply.h"

#include "base/alloc.h"
#include "cpuset/members.h"
#include "cpuset/pins.h"

/* A repair must not take what it finds for the original. */
static const char *original_value(const struct journal *journal, const char *path,
				  const char *current)
{
	for_each_item(record, &journal->records)
		if (record->kind == RECORD_SET && same_text(record->fields[0], path))
			return record->fields[2];
	return current;
}

/* Managed IRQs give EIO or EPERM, and some interrupt chips EINVAL. */
static int record_stuck_irq(const struct change *change, int irq, struct error *error)
{
	auto_free char *number = must_format("%d", irq);

	if (error->code == ENOENT) /* its device went away */
		return 0;
	if (error->code != EIO && error->code != EPERM && error->code != EACCES &&
	    error->code != EINVAL)
		return -1;
	journal_add(change->journal, RECORD_STUCK, number);
	return 0;
}

static int apply_setting(const struct change *change, const struct step *step, struct error *error)
{
	auto_free char *current = setting_read(step->file, step->type, error);
	bool is_irq = step->irq != NO_IRQ;

	if (!current)
		return is_irq && error->code == ENOENT ? 0 : -1;
	if (setting_equal(step->type, current, step->value, NULL))
		return 0;
	journal_add(change->journal, RECORD_SET, step->file, setting_type_name(step->type),
		    original_value(change->journal, step->file, current), step->value);
	if (journal_commit(change->journal, error) < 0)
		return -1;
	if (setting_change(step->file, step->type, step->value, error) < 0)
		return is_irq ? record_stuck_irq(change, step->irq, error) : -1;
	if (is_irq) {
		change->outcome->irqs++;
	} else {
		change->outcome->settings++;
		notes_add(&change->outcome->changes, "%s: %s (was %s)", step->file, step->value,
			  current);
	}
	return 0;
}

static int create_group(const struct change *change, const char *group, struct error *error)
{
	if (hierarchy_has(change->hierarchy, group))
		return 0;
	journal_add(change->journal, RECORD_GROUP, group);
	if (journal_commit(change->journal, error) < 0)
		return -1;
	change->outcome->groups++;
	return hierarchy_create(change->hierarchy, group, error);
}

static int set_group_value(const struct change *change, const struct step *step,
			   struct error *error)
{
	auto_free char *before = hierarchy_read(change->hierarchy, step->group, step->file);

	if (before && setting_equal(step->type, before, step->value, NULL))
		return 0;
	if (hierarchy_set(change->hierarchy, step->group, step->file, step->value, error) < 0) {
		if (error->code == EINVAL && same_text(step->value, "isolated"))
			error_append(error, " Isolated partitions need Linux 6.1 or later; --scope "
					    "own works without.");
		return -1;
	}
	auto_free char *after = hierarchy_read(change->hierarchy, step->group, step->file);

	if (step->unchecked || (after && setting_equal(step->type, after, step->value, NULL)))
		return 0;
	return fail(error, "%s of cgroup /%s took '%.200s' but now reads '%.200s'.", step->file,
		    step->group, step->value, after ?: "");
}

static int apply_step(const struct change *change, const struct step *step, struct error *error)
{
	switch (step->kind) {
	case STEP_SAVE_PINS:
		pins_record(change, false);
		return journal_commit(change->journal, error);
	case STEP_SET:
		return apply_setting(change, step, error);
	case STEP_ENABLE_CONTROLLER:
		journal_add(change->journal, RECORD_CONTROLLER, NULL);
		if (journal_commit(change->journal, error) < 0)
			return -1;
		return hierarchy_delegate(change->hierarchy, "", true, error);
	case STEP_CREATE_GROUP:
		return create_group(change, step->group, error);
	case STEP_SET_GROUP:
		return set_group_value(change, step, error);
	case STEP_GUARD_GROUP:
		return hierarchy_delegate(change->hierarchy, step->group, true, error);
	case STEP_SWEEP:
		return members_sweep(change, step->group, error);
	case STEP_APPLY_PINS:
		pins_apply(change);
		break;
	}
	return 0;
}

int apply_steps(const struct change *change, const struct steps *steps, struct error *error)
{
	for_each_item(step, steps)
		if (apply_step(change, step, error) < 0)
			return -1;
	return journal_commit(change->journal, error);
}
