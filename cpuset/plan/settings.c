/* The steps for the table of settings, and for values that are no longer asked for. */
#include "base/alloc.h"
#include "cpuset/home/home.h"
#include "cpuset/plan/demand.h"
#include "cpuset/plan/planner.h"

static char *wanted_value(const struct planner *planner, const struct demand *demand,
			  const char *path, const char *original)
{
	const struct setting *setting = demand->setting;

	if (demand_is_met(demand, path, original))
		return must_copy(original);
	if (setting->rule == RULE_AVOID_CPUS)
		return planner_avoiding(planner, setting->type, original, demand->cpus);
	return must_copy(demand->value);
}

static void note_leftover(struct planner *planner, const struct assignment *assignment)
{
	planner_drift(planner, NULL, "%s is %s, and can go back to %s", assignment->path,
		      assignment->current, assignment->wanted);
}

static void note_breach(struct planner *planner, const struct setting *setting,
			const struct assignment *assignment)
{
	if (setting->use != USE_MACHINE_SCOPE) {
		planner_drift(planner, NULL, "%s is not in force: %s is %s instead of %s",
			      setting->name, assignment->path, assignment->current,
			      assignment->wanted);
		return;
	}
	auto_cpus cpus_t *reach = value_to_cpus(setting->type, assignment->current);
	struct intruder intruder = {
		.kind = INTRUDER_SETTING,
		.id = UNAVAILABLE,
		.name = (char *)(setting_is_pattern(setting) ? assignment->path : setting->name),
		.mobility = MOVABLE,
	};

	planner_intruder(planner, intruder, reach);
}

/* Gives whether it needs a step. */
static bool plan_value(struct planner *planner, enum phase phase,
		       const struct assignment *assignment)
{
	if (assignment->type == VALUE_REQUESTED_MASK)
		return plan_workqueues(planner, assignment);
	return planner_set(planner, phase, assignment) != NULL;
}

static enum phase phase_of(const struct setting *setting, bool breached)
{
	/* Moving the watchdog waits for work on its CPUs, so it goes before programs come. */
	if (setting->use != USE_MACHINE_SCOPE && setting->use != USE_FREE_TUNE)
		return PHASE_TUNE;
	return breached ? PHASE_CLEAR : PHASE_SETTLE;
}

static void plan_file(struct planner *planner, const struct demand *demand,
		      const struct demand *in_force, const char *path)
{
	const struct setting *setting = demand->setting;
	const char *current = survey_value(planner->survey, path);

	if (!current)
		return;
	bool breached = !demand_is_met(demand, path, current);
	bool overridden = breached && !demand_is_met(in_force, path, current);
	const char *original = planner_original(planner, path, current, overridden);
	auto_free char *wanted = wanted_value(planner, demand, path, original);
	struct assignment assignment = {path, setting->type, current, original, .wanted = wanted};

	if (!plan_value(planner, phase_of(setting, breached), &assignment))
		return;
	if (breached)
		note_breach(planner, setting, &assignment);
	else
		note_leftover(planner, &assignment);
}

static void plan_matching_files(struct planner *planner, const struct demand *demand,
				const struct demand *in_force)
{
	const char *path;
	json_t *value;

	json_object_foreach(planner->survey->values, path, value)
		if (demand_covers(demand, path))
			plan_file(planner, demand, in_force, path);
}

void plan_settings(struct planner *planner)
{
	for_each_setting(setting) {
		auto_demand struct demand demand = {0};
		auto_demand struct demand in_force = {0};

		demand_of(planner->spec, setting, &demand);
		demand_of(&planner->recorded->in_force, setting, &in_force);
		for_each_item(path, &demand.paths)
			plan_file(planner, &demand, &in_force, *path);
		if (setting_is_pattern(setting))
			plan_matching_files(planner, &demand, &in_force);
	}
}

static void note_fate(struct planner *planner, const struct saved_value *saved, const char *current)
{
	const cpus_t *online = planner->survey->online;
	struct difference *difference = planner->difference;

	/* A cpuset that had no limit goes with its cgroup, or with the controller. */
	if (!*saved->original && saved->type == VALUE_LIST)
		return;
	if (!current && ends_with(saved->path, SWAP_LIMIT_FILE))
		return;
	if (!current)
		strings_add(&difference->warnings, "%s is gone, so it cannot be set back to %s.",
			    saved->path, saved->original);
	else if (!saved_value_explains(saved, current, online) &&
		 !value_equal(saved->type, current, saved->original, online))
		strings_add(&difference->kept, "%s is now %s (it was %s before setup)", saved->path,
			    current, saved->original);
}

/* While tasks are in a cgroup, the kernel will not empty its lists. */
static bool is_as_open_as_can_be(const struct planner *planner, const struct saved_value *saved,
				 const char *current)
{
	auto_cpus cpus_t *list = cpus_from_list_or_empty(current);

	if (*saved->original)
		return false;
	if (ends_with(saved->path, "/cpuset.mems"))
		return cpus_within(planner->survey->tree.items[0].mems, list);
	return ends_with(saved->path, "/cpuset.cpus") && cpus_within(planner->housekeeping, list);
}

static enum phase phase_of_restoring(const struct saved_value *saved)
{
	/* Until its reload, systemd would write our limit again. */
	if (ends_with(saved->path, SWAP_LIMIT_FILE))
		return PHASE_CLOSE;
	/* Real-time throttling, above all, must be back before any cgroup changes. */
	return saved->type == VALUE_TEXT ? PHASE_CLEAR : PHASE_SETTLE;
}

void plan_restoring(struct planner *planner)
{
	for (size_t i = planner->recorded->saved_values.count; i-- > 0;) {
		const struct saved_value *saved = &planner->recorded->saved_values.items[i];
		const char *current = survey_value(planner->survey, saved->path);

		if (!saved->written.count || saved->type == VALUE_FILE)
			continue;
		if (!planner->spec->count)
			note_fate(planner, saved, current);
		if (!current || planner_has_planned(planner, saved->path))
			continue;
		if (planner->spec->count && is_as_open_as_can_be(planner, saved, current))
			continue;
		const char *original = planner_original(planner, saved->path, current, false);
		struct assignment assignment = {saved->path, saved->type, current, original,
						.wanted = original};

		if (plan_value(planner, phase_of_restoring(saved), &assignment))
			note_leftover(planner, &assignment);
	}
}

/* The steps for the tunes that act once, as CPUs come to a partition, and set no lasting value. */

static bool asks_for(const struct partition *partition, const char *tune)
{
	return !partition_is_load(partition) && demand_comes_from(partition, setting_named(tune));
}

static bool is_new(const struct planner *planner, const struct partition *partition)
{
	const char *group = partition->cgroup;

	if (partition->home == HOME_IN_PLACE) /* it cannot stand empty first */
		return false;
	return !cgroup_tree_find(&planner->survey->tree, group) ||
	       !journal_owns(planner->recorded, group);
}

/* A CPU that some partition has already may be running a program, and is never cycled. */
static void plan_cycling(struct planner *planner)
{
	auto_cpus cpus_t *cpus = cpus_new();

	for_each_item(partition, planner->spec)
		if (asks_for(partition, TUNE_CYCLE_CPUS))
			cpus_add_all(cpus, partition->cpus);
	for_each_item(entry, &planner->survey->tree)
		if (journal_confines(planner->recorded, entry->name))
			cpus_remove_all(cpus, cpus_empty(entry->exclusive) ? entry->claimed
									   : entry->exclusive);
	/* A unit that restarts has no cgroup for a moment, but its CPUs have been cycled. */
	for_each_item(partition, &planner->recorded->in_force)
		if (partition_is_nested(partition))
			cpus_remove_all(cpus, partition->cpus);
	cpus_keep_only(cpus, planner->survey->online);
	if (cpus_empty(cpus))
		return;
	/* By then no other cpuset has them: on v1 it would lose them for good. */
	steps_add(&planner->phases[PHASE_NARROW], STEP_CYCLE_CPUS, NULL)->cpus = TAKE(cpus);
}

static struct set_group_step *isolating_step(const struct steps *steps, const char *group)
{
	for_each_item(step, steps)
		if (step->kind == STEP_SET_GROUP && same_text(step->group, group) &&
		    same_text(step->set_group.value, PARTITION_ISOLATED))
			return &step->set_group;
	return NULL;
}

/*
 * Busy CPUs take over an idle one's timers as those expire, but not once it is isolated or running
 * the program. So a new partition first stands empty, as a plain one.
 */
static void plan_draining(struct planner *planner)
{
	struct steps *carving = &planner->phases[PHASE_CARVE];
	auto_steps struct steps afterwards = {0};

	for_each_item(partition, planner->spec) {
		if (!asks_for(partition, TUNE_DRAIN_TIMERS) || !is_new(planner, partition))
			continue;
		struct set_group_step *step = isolating_step(carving, partition->cgroup);

		/* isolcpus= CPUs may be in no other kind of partition, and have been idle. */
		if (!step || cpus_overlap(partition->cpus, planner->survey->isolcpus))
			continue;
		steps_set_group(&afterwards, partition->cgroup, step->file, step->value);
		free(step->value);
		step->value = must_copy(PARTITION_ROOT);
	}
	if (!afterwards.count)
		return;
	steps_add(carving, STEP_DRAIN_TIMERS, NULL);
	steps_take(carving, &afterwards);
}

/* In a cgroup that is not ours, systemd-oomd or the program may be watching the pressure. */
static void plan_pressure(struct planner *planner)
{
	for_each_item(partition, planner->spec) {
		if (!asks_for(partition, TUNE_PRESSURE) || !home_of(partition->home)->is_made_by_us)
			continue;
		if (is_new(planner, partition) &&
		    cpus_overlap(partition->cpus, planner->survey->online))
			steps_add(&planner->phases[PHASE_CARVE], STEP_STOP_PRESSURE,
				  partition->cgroup);
	}
}

void plan_quiet(struct planner *planner)
{
	plan_cycling(planner);
	if (planner->survey->hierarchy.version != 2)
		return;
	plan_pressure(planner);
	if (planner->survey->support == SUPPORT_ISOLATED)
		plan_draining(planner);
}
