#include "cpuset/steps.h"

#include "base/alloc.h"

struct step *steps_add(struct steps *steps, enum step_kind kind, const char *group)
{
	struct step *step = LIST_ADD(steps);

	*step = (struct step){.kind = kind, .group = group, .irq = NO_IRQ};
	return step;
}

struct step *steps_set(struct steps *steps, char *path, enum setting_type type, char *value)
{
	struct step *step = steps_add(steps, STEP_SET, NULL);

	step->file = path;
	step->type = type;
	step->value = value;
	return step;
}

struct step *steps_set_group(struct steps *steps, const char *group, const char *file,
			     const char *value)
{
	struct step *step = steps_add(steps, STEP_SET_GROUP, group);

	step->file = must_copy(file);
	step->value = must_copy(value);
	return step;
}

void steps_set_group_list(struct steps *steps, const char *group, const char *file,
			  const cpus_t *list)
{
	auto_free char *value = cpus_to_list(list);

	steps_set_group(steps, group, file, value)->type = SETTING_LIST;
}

static int check_neighbours(const struct survey *survey, const cpus_t *reserved, bool shrink_others,
			    struct error *error)
{
	for_each_item(entry, &survey->tree) {
		if (!entry->top_level ||
		    !cgroup_is_in_the_way(entry, survey->hierarchy->version, reserved))
			continue;
		auto_cpus cpus_t *contested = cpus_common(entry->claimed, reserved);
		bool has_no_others = hwloc_bitmap_isincluded(entry->claimed, reserved);

		if (shrink_others && !has_no_others)
			continue;
		return fail(error,
			    "cannot reserve CPUs %s: cgroup /%s also claims them (cpuset.cpus is "
			    "%s). %s, or --scope own.",
			    CPUS_TEXT(contested), entry->name, CPUS_TEXT(entry->claimed),
			    has_no_others ? "It has no others, so choose different ones with "
					    "--worker-cpus and --load-cpus"
					  : "Use --shrink-others to narrow it until teardown");
	}
	return 0;
}

/* What is left to the nearest group, from entry upwards, that has CPUs beside the reserved. */
static cpus_t *narrowed(const struct survey *survey, const struct cgroup_entry *entry,
			const cpus_t *reserved)
{
	const struct cgroup_entry *nearest = entry;

	for_each_item(above, &survey->tree)
		if (*above->name && cgroup_is_within(entry->name, above->name) &&
		    !hwloc_bitmap_isincluded(above->claimed, reserved))
			nearest = above;
	return cpus_without(nearest->claimed, reserved);
}

/* Children first: on v1 a parent cannot shrink below them. */
static void plan_neighbours(const struct survey *survey, const cpus_t *reserved,
			    struct steps *steps)
{
	for (size_t i = survey->tree.count; i-- > 0;) {
		const struct cgroup_entry *entry = &survey->tree.items[i];

		if (!cgroup_is_in_the_way(entry, survey->hierarchy->version, reserved))
			continue;
		auto_cpus cpus_t *left = narrowed(survey, entry, reserved);

		steps_set(steps, hierarchy_path(survey->hierarchy, entry->name, "cpus"),
			  SETTING_LIST, cpus_to_list(left));
	}
}

static void plan_irqs(const struct survey *survey, const cpus_t *reserved, const cpus_t *refuge,
		      struct steps *steps)
{
	for_each_item(irq, &survey->irqs) {
		if (!hwloc_bitmap_intersects(irq->cpus, reserved))
			continue;
		auto_cpus cpus_t *wanted = cpus_avoiding(irq->cpus, reserved, refuge);
		char *path = must_format("/proc/irq/%d/smp_affinity_list", irq->number);

		steps_set(steps, path, SETTING_LIST, cpus_to_list(wanted))->irq = irq->number;
	}
}

/* The lockup watchdog stays on the load's CPUs; interrupts and kernel work leave them too. */
static void plan_knobs(const struct survey *survey, bool machine_rows, const cpus_t *avoided,
		       const cpus_t *refuge, struct steps *steps)
{
	for_each_item(reading, &survey->knobs) {
		if ((reading->knob->use == KNOB_MACHINE_SCOPE) != machine_rows)
			continue;
		char *wanted = knob_wanted(reading, avoided, refuge);

		if (wanted)
			steps_set(steps, must_copy(reading->path), reading->knob->type, wanted);
	}
}

int steps_plan(const struct survey *survey, bool shrink_others, struct steps *steps,
	       struct error *error)
{
	auto_cpus cpus_t *reserved = layout_reserved(survey->layout);
	auto_cpus cpus_t *refuge = cpus_without(survey->layout->housekeeping, survey->isolcpus);
	/* On older kernels, merely enabling the controller resets other tasks' pins. */
	bool disturbs_pins = survey->machine_scope || !survey->controller_enabled;

	*steps = (struct steps){0};
	if (check_neighbours(survey, reserved, shrink_others, error) < 0)
		return -1;
	if (disturbs_pins)
		steps_add(steps, STEP_SAVE_PINS, NULL);
	plan_knobs(survey, true, reserved, refuge, steps);
	plan_irqs(survey, reserved, refuge, steps);
	plan_neighbours(survey, reserved, steps);
	(survey->hierarchy->version == 2 ? steps_plan_v2 : steps_plan_v1)(survey, steps);
	if (disturbs_pins)
		steps_add(steps, STEP_APPLY_PINS, NULL);
	plan_knobs(survey, false, survey->layout->worker, refuge, steps);
	return 0;
}

char *step_describe(const struct step *step, const struct hierarchy *hierarchy)
{
	auto_free char *path = NULL;

	switch (step->kind) {
	case STEP_SAVE_PINS:
		return must_copy("record the affinity of every thread");
	case STEP_APPLY_PINS:
		return must_copy("give each thread its recorded affinity, less any reserved CPUs");
	case STEP_CREATE_GROUP:
		return must_format("create %s/%s", hierarchy->mount, step->group);
	case STEP_SWEEP:
		return must_format("move every movable task of the root cpuset to %s", step->group);
	case STEP_ENABLE_CONTROLLER:
	case STEP_GUARD_GROUP:
		path = hierarchy_path(hierarchy, step->group, "cgroup.subtree_control");
		return must_format("write +cpuset to %s", path);
	case STEP_SET_GROUP:
		path = hierarchy_path(hierarchy, step->group, step->file);
		break;
	case STEP_SET:
		break;
	}
	return must_format("write %s to %s", step->value, path ?: step->file);
}

void steps_free(struct steps *steps)
{
	for_each_item(step, steps) {
		free(step->file);
		free(step->value);
	}
	free(steps->items);
	*steps = (struct steps){0};
}
