/* Runs steps on the model, and keeps its journal state. Only model_run_step knows a step's fields.
 */
#pragma once

#include "cpuset/home/home.h"
#include "cpuset/write/unit_files.h"
#include "machine/groups.h"
#include "model.h"

/* A kind of step or home that the model does not know must not compile. */
#pragma GCC diagnostic error "-Wswitch"

static inline void model_save_pins(struct model *model)
{
	if (!model->saved_pin)
		model->saved_pin = cpus_copy(model->pin);
	model->survey.recorded.has_pins = true;
}

static inline void model_apply_pins(struct model *model, const struct spec *spec)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	auto_cpus cpus_t *left = cpus_without(model->survey.online, reserved);

	assert_non_null(model->saved_pin);
	auto_cpus cpus_t *pin = cpus_avoiding(model->saved_pin, reserved, left);

	/* The kernel keeps it off the CPUs of a partition that is still up. */
	assert_true(cpus_within(pin, model_root(model)->effective));
	hwloc_bitmap_copy(model->pin, pin);
}

static inline void model_set(struct model *model, const char *path, enum value_type type,
			     const char *original, const char *value)
{
	struct journal_state *recorded = &model->survey.recorded;

	strings_add(&saved_value_add(recorded, path, type, original)->written, "%s", value);
	if (type == VALUE_FILE)
		model_write_unit_file(model, path, value);
	else
		model_write(model, path, value);
}

/* A home that outlives its partition is owed its lists, like any other setting. */
static inline void model_set_group(struct model *model, const char *group, const char *file,
				   const char *value)
{
	const struct journal_state *recorded = &model->survey.recorded;
	enum home_kind home = journal_home(recorded, group);

	/* A file that has its value already is not written. */
	if (same_text(file, "cpus.partition") &&
	    same_text(model_cgroup(model, group)->partition, value))
		return;
	if (home == HOME_KIND_COUNT) {
		fail_msg("/%s is written to, but is not on record", group);
		return;
	}
	if (home_of(home)->is_made_by_us || !model_list(model_root(model), file)) {
		model_write_cgroup(model, group, file, value);
		return;
	}
	auto_free char *path = hierarchy_path(&model->survey.hierarchy, group, file);
	const struct saved_value *saved = saved_value_find(recorded, path);
	auto_free char *original = saved && saved->written.count
					   ? must_copy(saved->original)
					   : must(model_read(model, path, VALUE_LIST));

	model_set(model, path, VALUE_LIST, slice_is_ours(group) ? "" : original, value);
}

static inline void model_switch_controller(struct model *model, const char *group, bool enable)
{
	struct journal_state *recorded = &model->survey.recorded;

	if (!*group)
		recorded->enabled_controller |= enable;
	else if (enable)
		strings_add(&recorded->delegated, "%s", group);
	else
		strings_remove(&recorded->delegated, group);
	model_delegate(model, group, enable);
}

static inline void model_take_home(struct model *model, const char *group, enum home_kind home)
{
	bool is_at_top = !strchr(group, '/');

	switch (home) {
	case HOME_GROUP:
		assert_true(is_at_top && model_root(model)->delegates);
		model_mkdir(model, group);
		break;
	case HOME_SLICE:
		assert_true(is_at_top && model->survey.under_systemd && unit_is_slice(group));
		if (!cgroup_tree_find(&model->survey.tree, group))
			model_mkdir(model, group);
		break;
	case HOME_IN_PLACE:
		assert_true(model_is_v2(model));
		model_cgroup(model, group);
		break;
	case HOME_CHILD:
		assert_true(model_is_v2(model) && !is_at_top);
		assert_false(cgroup_is_exclusive(model_parent(model, group)));
		model_mkdir(model, group);
		break;
	case HOME_KIND_COUNT:
		fail_msg("/%s has no kind of home", group);
	}
	journal_state_add_home(&model->survey.recorded, group, home);
	model->homes_taken |= UINT64_C(1) << home;
}

static inline void model_release_home(struct model *model, const char *group, enum home_kind home)
{
	struct cgroup_entry *entry = model_cgroup(model, group);

	assert_int_equal(journal_home(&model->survey.recorded, group), home);
	switch (home) {
	case HOME_GROUP:
	case HOME_CHILD:
		model_rmdir(model, entry);
		break;
	case HOME_SLICE:
	case HOME_IN_PLACE:
		model_write_cgroup(model, group, "cpus.partition", "member");
		break;
	case HOME_KIND_COUNT:
		fail_msg("/%s has no kind of home", group);
	}
	model->is_swept &= !same_text(group, GROUP_HOUSEKEEPING);
	strings_remove(&model->survey.recorded.groups, group);
	model->homes_released |= UINT64_C(1) << home;
}

/* On v1 a cpuset takes no task until it has both CPUs and nodes. */
static inline void model_assert_takes_tasks(const struct model *model, const char *group)
{
	const struct cgroup_entry *entry = model_cgroup(model, group);

	assert_false(cpus_empty(model_cpus_of(entry)));
	assert_true(model_is_v2(model) || !cpus_empty(entry->mems));
}

static inline void model_sweep(struct model *model, const char *group)
{
	assert_false(model_is_v2(model));
	model_assert_takes_tasks(model, group);
	model_reset_pin(model);
	model->is_swept = true;
}

static inline bool model_has_rules(const struct spec *spec, const char *group)
{
	const struct partition *partition = spec_find_cgroup(spec, group);

	return partition && partition->rules.count;
}

static inline void model_free_threads(struct model *model, const struct spec *spec)
{
	auto_strings struct strings before = strings_copy(&model->ruled);

	for_each_item(group, &before)
		if (!model_has_rules(spec, *group))
			strings_remove(&model->ruled, *group);
}

/* A priority must not come before the CPUs are the partition's, nor before its threads are in. */
static inline void model_place_threads(struct model *model, const struct spec *spec)
{
	for_each_item(partition, spec) {
		if (partition->dormant || !partition->rules.count)
			continue;
		assert_true(cpus_equal(model_cpus_of(model_cgroup(model, partition->cgroup)),
				       partition->cpus));
		if (partition_is_adopted(partition) && home_of(partition->home)->gathers)
			assert_true(strings_have(&model->gathered, partition->cgroup));
		strings_add(&model->ruled, "%s", partition->cgroup);
	}
}

static inline void model_survey_threads(struct model *model, const struct spec *spec)
{
	struct thread_survey *threads = &model->survey.threads;

	thread_survey_free(threads);
	for_each_item(group, &model->ruled)
		if (!model_has_rules(spec, *group))
			*LIST_ADD(&threads->changes) =
				(struct thread_change){.frees = true, .is_drift = true};
	for_each_item(partition, spec)
		if (partition->rules.count && !partition->dormant &&
		    !strings_have(&model->ruled, partition->cgroup))
			*LIST_ADD(&threads->changes) = (struct thread_change){.is_drift = true};
}

static inline void model_gather(struct model *model, const char *group)
{
	model_assert_takes_tasks(model, group);
	assert_non_null(model->saved_pin);
	strings_add(&model->gathered, "%s", group);
}

static inline void model_move_pages(const struct model *model, const struct spec *spec,
				    const char *group, const cpus_t *nodes)
{
	const struct cgroup_entry *entry = model_cgroup(model, group);
	const struct partition *partition = spec_find_cgroup(spec, group);

	assert_true(partition && cpus_equal(nodes, partition->mems));
	assert_true(cpus_within(nodes,
				cpus_empty(entry->mems) ? model_root(model)->mems : entry->mems));
}

static inline void model_ban(struct model *model, pid_t pid, const char *original, const char *bans)
{
	struct bans *running = &model->survey.irqbalance;
	struct bans *recorded = &model->survey.recorded.bans;

	assert_true(pid && pid == running->pid);
	bans_free(recorded);
	*recorded = (struct bans){pid, must_copy(original), must_copy(bans)};
	free(running->original);
	running->original = must_copy(bans);
}

static inline void model_cycle_cpus(struct model *model, const cpus_t *cpus)
{
	assert_true(!cpus_empty(cpus) && !cpus_within(model->survey.online, cpus));
	for_each_item(entry, &model->survey.tree) {
		/* A partition may be running a program; and v1 forgets a CPU for good. */
		if (cgroup_is_exclusive(entry) || !model_is_v2(model))
			assert_false(cpus_overlap(model_cpus_of(entry), cpus) &&
				     !same_text(entry->name, GROUP_HOUSEKEEPING));
		if (!model_is_v2(model))
			cpus_remove_all(entry->claimed, cpus);
	}
	model_reset_pin(model);
}

/* Timers leave only the CPUs of a partition that is not isolated yet. */
static inline void model_drain_timers(const struct model *model)
{
	bool is_of_use = false;

	for_each_item(entry, &model->survey.tree)
		is_of_use |= same_text(entry->partition, PARTITION_ROOT);
	assert_true(is_of_use);
}

/* In a cgroup that we did not make, someone may be watching it, and nothing would restore it. */
static inline void model_stop_pressure(const struct model *model, const char *group)
{
	enum home_kind home =
		journal_home(&model->survey.recorded, model_cgroup(model, group)->name);

	assert_true(model_is_v2(model) && (home == HOME_GROUP || home == HOME_CHILD));
}

static inline void model_run_step(struct model *model, const struct spec *spec,
				  const struct step *step)
{
	switch (step->kind) {
	case STEP_SAVE_PINS:
		model_save_pins(model);
		break;
	case STEP_APPLY_PINS:
		model_apply_pins(model, spec);
		break;
	case STEP_FREE_THREADS:
		model_free_threads(model, spec);
		break;
	case STEP_PLACE_THREADS:
		model_place_threads(model, spec);
		break;
	case STEP_SET:
		model_set(model, step->set.path, step->set.type, step->set.original,
			  step->set.value);
		break;
	case STEP_ENABLE_CONTROLLER:
		model_switch_controller(model, step->group, true);
		break;
	case STEP_DISABLE_CONTROLLER:
		model_switch_controller(model, step->group, false);
		break;
	case STEP_TAKE_HOME:
		model_take_home(model, step->group, step->home);
		break;
	case STEP_RELEASE_HOME:
		assert_false(strings_have(&model->ruled, step->group));
		model_release_home(model, step->group, step->home);
		break;
	case STEP_GUARD_GROUP:
		model_delegate(model, step->group, true);
		break;
	case STEP_SET_GROUP:
		model_set_group(model, step->group, step->set_group.file, step->set_group.value);
		break;
	case STEP_SWEEP:
		model_sweep(model, step->group);
		break;
	case STEP_GATHER:
		model_gather(model, step->group);
		break;
	case STEP_MOVE_PAGES:
		model_move_pages(model, spec, step->group, step->nodes);
		break;
	case STEP_HOLD_LIMITS:
		model->holds_limits = true;
		break;
	case STEP_RELOAD:
		model_reload(model);
		break;
	case STEP_BAN:
		model_ban(model, step->ban.pid, step->ban.original, step->ban.bans);
		break;
	case STEP_CYCLE_CPUS:
		model_cycle_cpus(model, step->cpus);
		break;
	case STEP_DRAIN_TIMERS:
		model_drain_timers(model);
		break;
	case STEP_STOP_PRESSURE:
		model_stop_pressure(model, step->group);
		break;
	}
	model->steps_run |= UINT64_C(1) << step->kind;
	model_settle(model);
}

/* As the enumeration has no count, this finds its end: a new kind cannot be left out here. */
static inline bool model_is_step_kind(enum step_kind kind)
{
	switch (kind) {
	case STEP_SAVE_PINS:
	case STEP_APPLY_PINS:
	case STEP_FREE_THREADS:
	case STEP_PLACE_THREADS:
	case STEP_SET:
	case STEP_ENABLE_CONTROLLER:
	case STEP_DISABLE_CONTROLLER:
	case STEP_TAKE_HOME:
	case STEP_RELEASE_HOME:
	case STEP_GUARD_GROUP:
	case STEP_SET_GROUP:
	case STEP_SWEEP:
	case STEP_GATHER:
	case STEP_MOVE_PAGES:
	case STEP_HOLD_LIMITS:
	case STEP_RELOAD:
	case STEP_BAN:
	case STEP_CYCLE_CPUS:
	case STEP_DRAIN_TIMERS:
	case STEP_STOP_PRESSURE:
		return true;
	}
	return false;
}

/* Brings the survey up to date with what only the model knows, and plans. */
static inline void model_plan(struct model *model, const struct spec *spec,
			      struct difference *difference)
{
	struct survey *survey = &model->survey;

	for_each_item(saved, &survey->recorded.saved_values) {
		auto_free char *value = model_read(model, saved->path, saved->type);

		if (value)
			survey_put_value(survey, saved->path, value);
		else
			json_object_del(survey->values, saved->path);
	}
	model_survey_threads(model, spec);
	strings_free(&survey->scattered);
	for_each_item(partition, spec)
		if (partition_is_adopted(partition) && !partition->dormant &&
		    home_of(partition->home)->gathers &&
		    !strings_have(&model->gathered, partition->cgroup))
			strings_add(&survey->scattered, "%s", partition->name);
	difference_find(spec, survey, difference);
}

static inline void model_stop_slices(struct model *model)
{
	const struct cgroup_tree *tree = &model->survey.tree;

	for (size_t i = tree->count; i-- > 0;)
		if (slice_is_ours(tree->items[i].name) &&
		    !journal_owns(&model->survey.recorded, tree->items[i].name))
			model_rmdir(model, &tree->items[i]);
}

/* As compaction leaves the journal. */
static inline void model_finish(struct model *model, const struct spec *spec)
{
	struct journal_state *recorded = &model->survey.recorded;

	if (!model->slices_linger || !spec->count)
		model_stop_slices(model);
	for_each_item(saved, &recorded->saved_values) {
		auto_free char *value = model_read(model, saved->path, saved->type);

		if (!value || same_text(value, saved->original))
			strings_free(&saved->written);
	}
	spec_free(&recorded->in_force);
	spec_copy(&recorded->in_force, spec);
	hwloc_bitmap_free(recorded->touched);
	recorded->touched = spec_reserved(spec);
	recorded->phase = JOURNAL_READY;
}

/* Runs the steps to spec, after which there must be no difference left. */
static inline void model_converge(struct model *model, const struct spec *spec)
{
	auto_difference struct difference difference;
	auto_difference struct difference after;
	auto_cpus cpus_t *taken = spec_reserved(spec);

	cpus_add_all(taken, model->survey.recorded.touched);
	model->workqueues_are_cornered = cpus_within(model->survey.online, taken);
	model_plan(model, spec, &difference);
	assert_null(difference_refusal(&difference));
	assert_true(!spec->count || !difference.steps.count == !difference.drift.count);
	for_each_item(step, &difference.steps)
		model_run_step(model, spec, step);
	model_finish(model, spec);
	if (!spec->count) { /* the journal goes */
		journal_state_free(&model->survey.recorded);
		journal_state_read(&(struct records){0}, &model->survey.recorded);
		hwloc_bitmap_free(TAKE(model->saved_pin));
	}
	model_plan(model, spec, &after);
	if (after.drift.count)
		fail_msg("%s", after.drift.items[0].text);
	assert_int_equal(after.steps.count, 0);
}
