#include "cpuset/plan/steps.h"

#include "base/alloc.h"
#include "cpuset/home/home.h"

struct step *steps_add(struct steps *steps, enum step_kind kind, const char *group)
{
	struct step *step = LIST_ADD(steps);

	*step = (struct step){.kind = kind, .group = must_copy_optional(group)};
	return step;
}

struct set_group_step *steps_set_group(struct steps *steps, const char *group, const char *file,
				       const char *value)
{
	struct set_group_step *step = &steps_add(steps, STEP_SET_GROUP, group)->set_group;

	*step = (struct set_group_step){must_copy(file), VALUE_TEXT, .value = must_copy(value)};
	return step;
}

void steps_set_group_list(struct steps *steps, const char *group, const char *file,
			  const cpus_t *list)
{
	auto_free char *value = cpus_to_list(list);

	steps_set_group(steps, group, file, value)->type = VALUE_LIST;
}

void steps_take(struct steps *steps, struct steps *more)
{
	for_each_item(step, more)
		*LIST_ADD(steps) = *step;
	free(more->items);
	*more = (struct steps){0};
}

static void step_free(struct step *step)
{
	free(step->group);
	switch (step->kind) {
	case STEP_SET:
		free(step->set.path);
		free(step->set.value);
		free(step->set.original);
		break;
	case STEP_SET_GROUP:
		free(step->set_group.file);
		free(step->set_group.value);
		break;
	case STEP_BAN:
		free(step->ban.bans);
		free(step->ban.original);
		break;
	case STEP_CYCLE_CPUS:
		hwloc_bitmap_free(step->cpus);
		break;
	case STEP_MOVE_PAGES:
		hwloc_bitmap_free(step->nodes);
		break;
	case STEP_PLACE_THREADS:
		strings_free(&step->rules);
		break;
	default:
		break;
	}
}

void steps_spare(struct steps *steps, const char *group)
{
	size_t kept = 0;

	for_each_item(step, steps) {
		if (same_text(step->group, group))
			step_free(step);
		else
			steps->items[kept++] = *step;
	}
	steps->count = kept;
}

void steps_free(struct steps *steps)
{
	for_each_item(step, steps)
		step_free(step);
	free(steps->items);
	*steps = (struct steps){0};
}

static char *describe_write(const char *value, const char *path)
{
	return must_format("write %s to %s", *value ? value : "an empty line", path);
}

static char *describe_group_write(const struct hierarchy *hierarchy, const char *group,
				  const char *file, const char *value)
{
	auto_free char *path = hierarchy_path(hierarchy, group, file);

	return describe_write(value, path);
}

static char *step_describe(const struct step *step, const struct hierarchy *hierarchy)
{
	const char *control = "cgroup.subtree_control";
	auto_free char *list = NULL;

	switch (step->kind) {
	case STEP_SAVE_PINS:
		return must_copy("record the affinity of every thread");
	case STEP_APPLY_PINS:
		return must_copy("give each thread its recorded affinity, less any reserved CPUs");
	case STEP_FREE_THREADS:
		return must_copy(
			"give the threads that rules have placed their own CPUs and policy");
	case STEP_PLACE_THREADS:
		return strings_join(&step->rules, "; ");
	case STEP_TAKE_HOME:
		return must_format("%s %s/%s", home_of(step->home)->taking, hierarchy->mount,
				   step->group);
	case STEP_RELEASE_HOME:
		return must_format("%s %s/%s", home_of(step->home)->releasing, hierarchy->mount,
				   step->group);
	case STEP_MOVE_PAGES:
		list = cpus_to_list(step->nodes);
		return must_format("move the pages of the programs in /%s to node %s", step->group,
				   list);
	case STEP_HOLD_LIMITS:
		return must_copy("keep the limits of services that have yet to restart in force");
	case STEP_GATHER:
		return must_format("move the adopted threads into %s/%s", hierarchy->mount,
				   step->group);
	case STEP_RELOAD:
		return must_copy("have systemd reload its files");
	case STEP_BAN:
		return must_format("tell irqbalance to leave these alone (CPUs;IRQs): %s",
				   step->ban.bans);
	case STEP_SWEEP:
		return must_format("move every movable task of the root cpuset to %s", step->group);
	case STEP_ENABLE_CONTROLLER:
	case STEP_GUARD_GROUP:
		return describe_group_write(hierarchy, step->group, control, "+cpuset");
	case STEP_DISABLE_CONTROLLER:
		return describe_group_write(hierarchy, step->group, control, "-cpuset");
	case STEP_SET_GROUP:
		return describe_group_write(hierarchy, step->group, step->set_group.file,
					    step->set_group.value);
	case STEP_CYCLE_CPUS:
		list = cpus_to_list(step->cpus);
		return must_format("take CPUs %s offline and online, to evict their timers", list);
	case STEP_DRAIN_TIMERS:
		return must_copy("wait for the idle CPUs' timers to move to others");
	case STEP_STOP_PRESSURE:
		return must_format("switch off cgroup.pressure in /%s, if the kernel has it",
				   step->group);
	case STEP_SET:
		break;
	}
	if (step->set.type == VALUE_FILE)
		return must_format("%s %s", *step->set.value ? "write" : "remove", step->set.path);
	return describe_write(step->set.value, step->set.path);
}

void steps_describe(const struct steps *steps, const struct hierarchy *hierarchy,
		    struct strings *lines)
{
	for_each_item(step, steps) {
		if (step->kind == STEP_PLACE_THREADS)
			strings_extend(lines, &step->rules);
		else
			*LIST_ADD(lines) = step_describe(step, hierarchy);
	}
}
