/*
 * The mask of the unbound workqueues. Unlike any other setting, newer kernels change it by
 * themselves, as an isolated partition comes or goes.
 */
#include "base/alloc.h"
#include "base/file.h"
#include "cpuset/plan/planner.h"

static cpus_t *read_mask(const struct setting *setting, enum value_type type)
{
	struct error ignored;
	auto_free char *mask = value_read(setting->path, type, &ignored);

	return mask ? value_to_cpus(type, mask) : NULL;
}

/*
 * The kernel renews the mask only as a partition changes, and not if the process that changes it
 * is being killed. A mask that someone writes later is taken as it is.
 */
static bool reaches_isolated_cpus(const struct survey *survey, const struct demand *demand)
{
	const cpus_t *isolated = survey->isolated;
	auto_cpus cpus_t *reach = read_mask(demand->setting, VALUE_MASK);

	if (!isolated || !reach)
		return true;
	cpus_keep_only(reach, isolated);
	return cpus_overlap(reach, demand->cpus);
}

/* For the same reason, the mask may still lack the CPUs of a partition that has gone. */
static void save_narrowed_mask(struct survey *survey, const struct setting *setting)
{
	const cpus_t *isolated = survey->isolated;
	auto_cpus cpus_t *requested = read_mask(setting, VALUE_REQUESTED_MASK);
	auto_cpus cpus_t *reach = read_mask(setting, VALUE_MASK);

	if (!isolated || !requested || !reach || cpus_overlap(requested, isolated))
		return;
	auto_cpus cpus_t *lost = cpus_without(requested, reach);
	auto_free char *original = value_from_cpus(VALUE_MASK, requested);
	auto_free char *narrowed = value_from_cpus(VALUE_MASK, reach);
	struct saved_value *saved = saved_value_find(&survey->recorded, setting->path);

	if (!cpus_overlap(lost, survey->recorded.touched))
		return;
	if (!saved)
		saved = saved_value_add(&survey->recorded, setting->path, VALUE_MASK, original);
	saved->type = VALUE_MASK;
	strings_add(&saved->written, "%s", narrowed);
}

static cpus_t *isolated_by_partitions(const struct survey *survey)
{
	return survey->isolated ? cpus_without(survey->isolated, survey->isolcpus) : cpus_new();
}

static bool others_are_isolated(const struct survey *survey)
{
	auto_cpus cpus_t *isolated = isolated_by_partitions(survey);

	return !cpus_within(isolated, survey->recorded.touched);
}

/* Some kernels keep workqueues off isolated partitions by themselves, and show that in a file. */
static bool kernel_sees_to(const struct survey *survey, const struct spec *wanted,
			   const struct demand *demand)
{
	const struct setting *setting = demand->setting;

	if (saved_value_find(&survey->recorded, setting->path))
		return false;
	for_each_item(partition, wanted)
		if (partition_is_exclusive(partition) && partition->balanced)
			return false;
	if (survey->hierarchy.version != 2 || !file_exists("%s_isolated", setting->path))
		return false;
	auto_cpus cpus_t *left = read_mask(setting, setting->type);

	if (!left || reaches_isolated_cpus(survey, demand))
		return false;
	/* With no other CPU to go to, they would stay. */
	cpus_remove_all(left, demand->cpus);
	cpus_remove_all(left, survey->isolcpus);
	if (!cpus_overlap(left, survey->online))
		return false;
	/* A write of ours would let them onto the CPUs of someone else's isolated partition. */
	if (others_are_isolated(survey))
		return true;
	/* Where it has moved them already, as for an earlier version of ours, nothing is amiss. */
	return spec_equal(wanted, &survey->recorded.in_force) ||
	       partitions_move_workqueues_safely();
}

bool survey_workqueues(struct survey *survey, const struct spec *wanted,
		       const struct demand *demand)
{
	if (!wanted->count)
		save_narrowed_mask(survey, demand->setting);
	return !demand->paths.count || !kernel_sees_to(survey, wanted, demand);
}

/*
 * The workqueues leave CPUs before those are isolated, and get them back only afterwards. Then no
 * change of a partition changes their mask, which may deadlock. The exception is beside someone
 * else's isolated partition: the kernel takes that out of the mask only as a partition changes.
 */
bool plan_workqueues(struct planner *planner, const struct assignment *assignment)
{
	const struct survey *survey = planner->survey;
	const cpus_t *ours = planner->recorded->touched;
	auto_cpus cpus_t *isolated = isolated_by_partitions(survey);
	auto_cpus cpus_t *now = value_to_cpus(assignment->type, assignment->current);
	auto_cpus cpus_t *clear = value_to_cpus(assignment->type, assignment->wanted);

	if (cpus_empty(isolated) || others_are_isolated(survey) || !now || !clear ||
	    cpus_equal(now, clear))
		return planner_set(planner, PHASE_CLEAR, assignment) != NULL;
	cpus_add_all(clear, now);
	cpus_remove_all(clear, ours);
	cpus_remove_all(clear, planner->reserved);
	if (!cpus_overlap(clear, survey->online))
		return planner_set(planner, PHASE_CLEAR, assignment) != NULL;
	auto_free char *meanwhile = value_from_cpus(assignment->type, clear);
	struct assignment leaving = *assignment, returning = *assignment;

	leaving.wanted = returning.current = meanwhile;
	bool leaves = planner_set(planner, PHASE_CLEAR, &leaving) != NULL;

	return planner_set(planner, PHASE_SETTLE, &returning) || leaves;
}
