#include "cpuset/plan/survey.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "cpuset/home/home.h"
#include "cpuset/journal/pin_table.h"
#include "cpuset/plan/demand.h"
#include "machine/host.h"
#include "machine/irqbalance.h"
#include "machine/settings.h"
#include "spec/program.h"
#include "spec/spec.h"
#include "spec/steering.h"

#include <glob.h>

static int read_file(struct survey *survey, const struct setting *setting, const char *path,
		     struct error *error)
{
	auto_free char *value = value_read(path, setting->type, error);

	if (!value)
		return -1;
	survey_put_value(survey, path, value);
	if (!saved_value_find(&survey->recorded, path))
		saved_value_add(&survey->recorded, path, setting->type, value);
	return 0;
}

static void note_skipped(const struct setting *setting, const struct error *error,
			 struct strings *notes)
{
	if (error->code != ENOENT)
		strings_add(notes, "skipped %s: %s", setting->name, error->message);
	else if (setting_should_exist(setting))
		strings_add(notes, "skipped %s: this machine has no %s.", setting->name,
			    setting->cpu_file ? setting->cpu_file : setting->path);
}

static void read_matching(struct survey *survey, const struct setting *setting,
			  struct strings *notes)
{
	struct error error;
	glob_t found;

	if (glob(setting->path, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (read_file(survey, setting, found.gl_pathv[i], &error) < 0)
				note_skipped(setting, &error, notes);
	globfree(&found);
}

static void read_row(struct survey *survey, const struct spec *wanted,
		     const struct setting *setting, struct strings *notes)
{
	auto_demand struct demand demand = {0};
	auto_demand struct demand in_force = {0};
	struct error error;

	demand_of(wanted, setting, &demand);
	if (setting->type == VALUE_REQUESTED_MASK && !survey_workqueues(survey, wanted, &demand))
		return;
	demand_of(&survey->recorded.in_force, setting, &in_force);
	for_each_item(path, &demand.paths) {
		if (setting_is_pattern(setting))
			read_matching(survey, setting, notes);
		else if (setting->reading_interrupts && demand_covers(&in_force, *path))
			survey_put_value(survey, *path, setting->value);
		else if (read_file(survey, setting, *path, &error) < 0)
			note_skipped(setting, &error, notes);
	}
}

/* Reads the rows that the spec asks for. Those that the machine lacks go to notes. */
static void survey_read_settings(struct survey *survey, const struct spec *wanted,
				 struct strings *notes)
{
	for_each_setting(setting)
		read_row(survey, wanted, setting, notes);
}

/* Reads each saved file that has not been read yet. */
static void survey_read_saved(struct survey *survey)
{
	for_each_item(saved, &survey->recorded.saved_values) {
		struct error ignored;

		if (survey_value(survey, saved->path))
			continue;
		if (!saved->written.count && setting_file_interrupts(saved->path))
			continue;
		auto_free char *value = value_read(saved->path, saved->type, &ignored);

		if (value)
			survey_put_value(survey, saved->path, value);
	}
}

#define SECOND_LOOK_NS (50 * NS_PER_MS)

const char *survey_value(const struct survey *survey, const char *path)
{
	return json_string_value(json_object_get(survey->values, path));
}

void survey_put_value(struct survey *survey, const char *path, const char *value)
{
	json_object_set_new_nocheck(survey->values, path, json_string_nocheck(value));
}

/* The tree has details only at the top; an adopted program's cgroup may lie anywhere. */
static void read_deep_details(struct survey *survey, const struct spec *wanted)
{
	for_each_item(entry, &survey->tree) {
		auto_free char *exclusive =
			hierarchy_path(&survey->hierarchy, entry->name, "cpus.exclusive");
		bool matters = saved_value_find(&survey->recorded, exclusive) != NULL;

		for_each_item(partition, wanted) {
			matters |= cgroup_is_within(partition->cgroup, entry->name);
			for_each_item(vcpu, &partition->vcpus)
				matters |= same_text(vcpu->cgroup, entry->name);
		}
		if (matters && !entry->top_level)
			cgroup_read_details(&survey->hierarchy, entry);
	}
}

static void find_scattered(struct survey *survey, const struct spec *wanted)
{
	for_each_item(partition, wanted) {
		auto_strays struct strays strays = {0};

		if (partition_is_adopted(partition) && !partition->dormant &&
		    home_of(partition->home)->gathers)
			program_find_strays(partition, &survey->hierarchy, &strays);
		if (strays.outside.count || strays.inside.count)
			strings_add(&survey->scattered, "%s", partition->name);
	}
}

/* An IRQ that appeared meanwhile inherited our default, and is owed the one from before. */
static char *default_before_ours(const struct survey *survey, const struct irq *irq)
{
	const struct saved_value *saved = saved_value_find(&survey->recorded, DEFAULT_IRQ_AFFINITY);
	auto_free char *mask = cpus_to_mask(irq->cpus);

	if (!saved || irq->read_only || id_set_has(&survey->recorded.first_irqs, irq->number))
		return NULL;
	if (!saved_value_explains(saved, mask, NULL))
		return NULL;
	auto_cpus cpus_t *before = cpus_from_mask(saved->original);

	return before ? cpus_to_list(before) : NULL;
}

void survey_save_irqs(struct survey *survey)
{
	for_each_item(irq, &survey->irqs) {
		auto_free char *path = irq_path(irq->number);
		auto_free char *now = cpus_to_list(irq->cpus);

		survey_put_value(survey, path, now);
		if (saved_value_find(&survey->recorded, path))
			continue;
		auto_free char *owed = default_before_ours(survey, irq);
		struct saved_value *saved =
			saved_value_add(&survey->recorded, path, VALUE_LIST, owed ? owed : now);

		if (owed)
			strings_add(&saved->written, "%s", now);
	}
}

/* cpus is scratch space. */
static bool can_run_on(pid_t tid, const cpus_t *watched, cpus_t *cpus, struct task *task)
{
	if (!task_read_affinity(tid, cpus) || !cpus_overlap(cpus, watched))
		return false;
	return task_read(tid, task) && task->state != 'Z';
}

/* A kernel thread is unbound as it starts, and a child may be joining a partition. */
static void look_again(struct survey *survey, const struct pids *suspects, const cpus_t *watched)
{
	auto_cpus cpus_t *cpus = cpus_new();
	struct task task;

	if (suspects->count)
		pause_ns(SECOND_LOOK_NS);
	for_each_item(tid, suspects) {
		auto_free char *group = cgroup_of_task(*tid);

		if (!group || journal_confines(&survey->recorded, group))
			continue;
		if (can_run_on(*tid, watched, cpus, &task))
			*LIST_ADD(&survey->intruding_threads) =
				(struct intruding_thread){task, cpus_copy(cpus)};
	}
}

/* A change is checked before it comes into force, and the check is of the CPUs that it took. */
static const struct spec *applied_spec(const struct journal_state *recorded,
				       const struct spec *wanted)
{
	if (spec_equal(wanted, &recorded->unfinished))
		return wanted;
	return &recorded->in_force;
}

static void find_strays(struct survey *survey, const cpus_t *reserved)
{
	auto_cpus cpus_t *guarded = cpus_common(reserved, survey->online);
	auto_cpus cpus_t *cpus = cpus_new();
	auto_pids struct pids tids = {0};
	struct task task;

	for_each_item(entry, &survey->tree)
		if (journal_confines(&survey->recorded, entry->name) &&
		    members_may_stray(entry, guarded))
			hierarchy_threads(&survey->hierarchy, entry->name, &tids);
	for_each_item(tid, &tids) {
		if (!task_read_affinity(*tid, cpus) || !member_has_strayed(cpus, guarded))
			continue;
		if (task_read(*tid, &task) && task.state != 'Z')
			*LIST_ADD(&survey->intruding_threads) = (struct intruding_thread){
				task, cpus_copy(cpus_empty(cpus) ? survey->online : cpus)};
	}
}

static void find_reset_members(struct survey *survey, const struct records *records)
{
	for_each_item(record, records) {
		const char *started_in = launch_cgroup(record);

		if (!started_in)
			continue;
		pid_t pid = record_task(record).tid;
		auto_free char *group = cgroup_of_task(pid);
		const struct cgroup_entry *entry = cgroup_tree_find(&survey->tree, group);
		auto_cpus cpus_t *pinned = cpus_from_list(record->fields[2]);
		auto_cpus cpus_t *cpus = task_affinity(pid);
		auto_cpus cpus_t *lost = NULL;

		if (entry && cgroup_is_within(group, started_in))
			lost = member_lost_pin(pinned, cpus, entry->effective);
		if (lost || member_was_evicted(&survey->hierarchy, group, started_in))
			*LIST_ADD(&survey->reset_members) = pid;
	}
}

static void find_intruding_threads(struct survey *survey, const struct spec *applied,
				   enum survey_depth depth, const struct id_set *clear_threads)
{
	auto_cpus cpus_t *reserved = spec_reserved(applied);
	auto_cpus cpus_t *watched = cpus_copy(reserved);
	auto_cpus cpus_t *cpus = cpus_new();
	auto_pids struct pids tids = {0};
	auto_pids struct pids suspects = {0};
	struct task task;

	for_each_item(partition, applied)
		if (depth == SURVEY_BYSTANDERS && !partition_is_load(partition) &&
		    !partition->dormant)
			cpus_add_all(watched, partition->cpus);
	if (cpus_empty(watched))
		return;
	for_each_item(entry, &survey->tree)
		if (!journal_confines(&survey->recorded, entry->name))
			hierarchy_threads(&survey->hierarchy, entry->name, &tids);
	for_each_item(tid, &tids) {
		if (clear_threads && id_set_has(clear_threads, *tid))
			continue;
		if (!can_run_on(*tid, watched, cpus, &task))
			continue;
		if (task.movable && cpus_overlap(cpus, reserved))
			*LIST_ADD(&suspects) = *tid;
		else
			*LIST_ADD(&survey->intruding_threads) =
				(struct intruding_thread){task, cpus_copy(cpus)};
	}
	look_again(survey, &suspects, watched);
	find_strays(survey, reserved);
}

static bool concerns_irqs(const struct survey *survey, const struct spec *wanted,
			  enum survey_depth depth)
{
	if (depth == SURVEY_BYSTANDERS || spec_scope(wanted) == ISOLATION_MACHINE)
		return true;
	return saved_value_find(&survey->recorded, DEFAULT_IRQ_AFFINITY) != NULL;
}

static void read_irqs(struct survey *survey, const struct spec *wanted)
{
	auto_cpus cpus_t *targets = cpus_new();

	irqs_read("", &survey->irqs);
	steering_find_devices("", wanted, &survey->irqs);
	steering_find_devices("", &survey->recorded.in_force, &survey->irqs);
	for_each_item(partition, wanted)
		if (partition->irqs.count)
			cpus_add_all(targets, partition->cpus);
	if (!cpus_empty(targets))
		cpu_ranks_read("", targets, &survey->ranks);
}

static enum partition_support find_support(const struct survey *survey, const struct spec *wanted)
{
	if (survey->recorded.is_fenced)
		return SUPPORT_NONE;
	/* Nothing depends on it then. */
	if (survey->hierarchy.version != 2 || spec_scope(wanted) != ISOLATION_MACHINE)
		return SUPPORT_ISOLATED;
	return partition_support_find(&survey->hierarchy, &survey->tree);
}

static bool needs_lists(const struct spec *wanted)
{
	for_each_item(partition, wanted)
		if (partition_is_nested(partition))
			return nesting_needs_lists("");
	return false;
}

void survey_take(const struct state *state, const struct spec *wanted, enum survey_depth depth,
		 const struct id_set *clear_threads, struct survey *survey, struct strings *notes)
{
	*survey = (struct survey){
		.hierarchy = state->hierarchy,
		.knows_stuck_irqs = state->source != SOURCE_GROUPS,
		.under_systemd = state->hierarchy.version == 2 && machine_runs_systemd(),
		.nesting_needs_lists = needs_lists(wanted),
		.online = machine_online_cpus(),
		.isolcpus = machine_isolcpus(),
		.isolated = hierarchy_read_cpus(&state->hierarchy, "", "cpus.isolated"),
		.values = must(json_object()),
	};
	journal_state_read(&state->journal.records, &survey->recorded);
	cgroup_tree_read(&survey->hierarchy, &survey->tree);
	read_deep_details(survey, wanted);
	survey->support = find_support(survey, wanted);
	survey_read_settings(survey, wanted, notes);
	/* The journal knows all about one that was told, and it may be too deaf to ask. */
	if (survey->recorded.bans.pid && irqbalance_runs_as(survey->recorded.bans.pid))
		survey->irqbalance.pid = survey->recorded.bans.pid;
	else if (spec_scope(wanted) == ISOLATION_MACHINE || survey->recorded.bans.pid)
		survey->irqbalance.pid = irqbalance_ask(&survey->irqbalance.original);
	if (concerns_irqs(survey, wanted, depth))
		read_irqs(survey, wanted);
	survey_save_irqs(survey);
	survey_memory(survey, wanted);
	survey_read_saved(survey);
	if (depth == SURVEY_SETTINGS)
		return;
	thread_survey_take(&survey->hierarchy,
			   state->source == SOURCE_JOURNAL ? &state->journal.records : NULL,
			   &survey->recorded, wanted, &survey->threads);
	if (!spec_is_active(wanted))
		return;
	find_scattered(survey, wanted);
	find_intruding_threads(survey, applied_spec(&survey->recorded, wanted), depth,
			       clear_threads);
	find_reset_members(survey, &state->journal.records);
}

void survey_free(struct survey *survey)
{
	journal_state_free(&survey->recorded);
	hwloc_bitmap_free(survey->online);
	hwloc_bitmap_free(survey->isolcpus);
	hwloc_bitmap_free(survey->isolated);
	cgroup_tree_free(&survey->tree);
	irqs_free(&survey->irqs);
	cpu_ranks_free(&survey->ranks);
	thread_survey_free(&survey->threads);
	json_decref(survey->values);
	for_each_item(thread, &survey->intruding_threads)
		hwloc_bitmap_free(thread->cpus);
	free(survey->intruding_threads.items);
	bans_free(&survey->irqbalance);
	strings_free(&survey->scattered);
	pids_free(&survey->reset_members);
	*survey = (struct survey){0};
}
