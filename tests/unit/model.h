/* A model of the kernel's cpusets: it runs steps on a survey, and refuses what Linux would. */
#pragma once

#include "cpuset/difference.h"
#include "machine/settings.h"
#include "unit.h"

static inline struct cgroup_entry *model_root(const struct survey *survey)
{
	return survey->tree.items;
}

static inline void model_start(struct survey *survey, int version, const cpus_t *online)
{
	auto_free char *mask = cpus_to_mask(online);
	auto_free char *list = cpus_to_list(online);

	*survey = (struct survey){
		.hierarchy = {"/cg", version, "cpuset."},
		.knows_stuck_irqs = true,
		.online = cpus_copy(online),
		.isolcpus = cpus_new(),
		.values = json_object(),
	};
	ledger_read(&(struct records){0}, &survey->ledger);
	struct cgroup_entry *root = cgroup_tree_add(&survey->tree, "");

	cpus_add_all(root->effective, online);
	cpus_add(root->mems, 0);
	root->delegates = version == 1;
	root->balanced = true;
	survey_put_value(survey, "/cg/cpuset.sched_load_balance", "1");
	survey_put_value(survey, DEFAULT_IRQ_AFFINITY, mask);
	survey_put_value(survey, setting_named("watchdog")->path, list);
	survey_put_value(survey, setting_named("stat-interval")->path, "1");
	for_each_cpu(cpu, online)
		survey_put_value(survey, setting_path(setting_named("governor"), cpu).text,
				 "powersave");
}

static inline void model_add_irq(struct survey *survey, const char *name, const cpus_t *cpus)
{
	int number = (int)survey->irqs.count;

	*LIST_ADD(&survey->irqs) = (struct irq){number, cpus_copy(cpus), must_copy(name), false};
	survey_claim_irqs(survey);
}

static inline void model_add_neighbour(struct survey *survey, const char *name, const cpus_t *cpus)
{
	auto_free char *path = hierarchy_path(&survey->hierarchy, name, "cpus");
	auto_free char *list = cpus_to_list(cpus);

	cpus_add_all(cgroup_tree_add(&survey->tree, name)->claimed, cpus);
	model_root(survey)->delegates = true;
	survey_put_value(survey, path, list);
}

static inline const cpus_t *model_cpus_of(const struct cgroup_entry *entry)
{
	return cpus_empty(entry->exclusive) ? entry->claimed : entry->exclusive;
}

/* A partition below a plain cgroup has only the CPUs that each one above it sets aside. */
static inline void model_check_way(const struct survey *survey, const struct cgroup_entry *entry)
{
	for_each_item(above, &survey->tree) {
		if (!*above->name || !cgroup_is_within(entry->name, above->name))
			continue;
		assert_true(above == entry || above->delegates);
		assert_true(cpus_within(model_cpus_of(entry), above->exclusive));
		assert_true(!survey->nesting_needs_lists ||
			    cpus_within(entry->exclusive, above->claimed));
	}
}

static inline void model_check_pair(const struct survey *survey, const struct cgroup_entry *entry,
				    const struct cgroup_entry *other)
{
	if (entry->top_level && other->top_level && cgroup_is_exclusive(entry))
		assert_false(cpus_overlap(entry->claimed, other->claimed));
	if (survey->hierarchy.version == 1 && *entry->name &&
	    cgroup_is_within(other->name, entry->name))
		assert_true(cpus_within(other->claimed, entry->claimed));
}

static inline void model_check(struct survey *survey)
{
	cpus_t *shared = model_root(survey)->effective;

	hwloc_bitmap_copy(shared, survey->online);
	for_each_item(entry, &survey->tree) {
		if (survey->hierarchy.version == 2 && cgroup_is_exclusive(entry))
			cpus_remove_all(shared, model_cpus_of(entry));
		if (survey->hierarchy.version == 2 && cgroup_is_exclusive(entry) &&
		    !entry->top_level)
			model_check_way(survey, entry);
		for_each_item(other, &survey->tree)
			if (other != entry)
				model_check_pair(survey, entry, other);
	}
	assert_false(cpus_within(shared, survey->isolcpus));
}

static inline void model_set_cpus(cpus_t *set, const char *list)
{
	auto_cpus cpus_t *cpus = cpus_from_list(list);

	assert_false(cpus_empty(cpus));
	hwloc_bitmap_copy(set, cpus);
}

static inline void model_set_group(struct cgroup_entry *entry, const struct step *step)
{
	if (same_text(step->file, "cpus"))
		model_set_cpus(entry->claimed, step->value);
	else if (same_text(step->file, "mems"))
		model_set_cpus(entry->mems, step->value);
	else if (same_text(step->file, "cpus.partition"))
		snprintf(entry->partition, sizeof(entry->partition), "%s", step->value);
	else if (same_text(step->file, "cpu_exclusive"))
		entry->cpu_exclusive = same_text(step->value, "1");
	else if (same_text(step->file, "sched_load_balance"))
		entry->balanced = same_text(step->value, "1");
}

/* As someone else's write would. */
static inline void model_write(struct survey *survey, const char *path, const char *value)
{
	survey_put_value(survey, path, value);
	if (ends_with(path, "sched_load_balance"))
		model_root(survey)->balanced = same_text(value, "1");
	for_each_item(irq, &survey->irqs) {
		auto_free char *its_path = irq_path(irq->number);

		if (same_text(path, its_path))
			model_set_cpus(irq->cpus, value);
	}
	for_each_item(entry, &survey->tree) {
		auto_free char *its_path = hierarchy_path(&survey->hierarchy, entry->name, "cpus");
		auto_free char *exclusive =
			hierarchy_path(&survey->hierarchy, entry->name, "cpus.exclusive");
		auto_cpus cpus_t *cpus = cpus_from_list_or_empty(value);

		if (same_text(path, its_path))
			hwloc_bitmap_copy(entry->claimed, cpus);
		if (same_text(path, exclusive))
			hwloc_bitmap_copy(entry->exclusive, cpus);
	}
}

static inline void model_remove(struct cgroup_tree *tree, struct cgroup_entry *entry)
{
	size_t following = tree->count - 1 - (size_t)(entry - tree->items);

	cgroup_entry_free(entry);
	memmove(entry, entry + 1, following * sizeof(*entry));
	tree->count--;
}

static inline void model_run_step(struct survey *survey, const struct step *step)
{
	struct cgroup_entry *entry = cgroup_tree_find(&survey->tree, step->group);
	struct ledger *ledger = &survey->ledger;

	if (step->kind == STEP_SET) {
		struct claim *claim =
			ledger_add_claim(ledger, step->file, step->type, step->original);

		notes_add(&claim->written, "%s", step->value);
		model_write(survey, step->file, step->value);
	} else if (step->kind == STEP_TAKE_HOME && step->home == HOME_IN_PLACE) {
		assert_non_null(entry);
		ledger_add_home(ledger, step->group, step->home);
	} else if (step->kind == STEP_RELEASE_HOME && step->home == HOME_IN_PLACE) {
		snprintf(entry->partition, sizeof(entry->partition), "member");
		notes_remove(&ledger->groups, step->group);
	} else if (step->kind == STEP_TAKE_HOME) {
		assert_true(!entry && model_root(survey)->delegates);
		entry = cgroup_tree_add(&survey->tree, step->group);
		entry->balanced = true;
		entry->delegates = survey->hierarchy.version == 1;
		ledger_add_home(ledger, step->group, step->home);
	} else if (step->kind == STEP_RELEASE_HOME) {
		model_remove(&survey->tree, must(entry));
	} else if (step->kind == STEP_SET_GROUP) {
		model_set_group(must(entry), step);
	} else if (step->kind == STEP_GUARD_GROUP || step->kind == STEP_ENABLE_CONTROLLER) {
		ledger->enabled_controller |= step->kind == STEP_ENABLE_CONTROLLER && !*step->group;
		if (step->kind == STEP_ENABLE_CONTROLLER && *step->group)
			notes_add(&ledger->delegated, "%s", step->group);
		((struct cgroup_entry *)must(entry))->delegates = true;
	} else if (step->kind == STEP_DISABLE_CONTROLLER) {
		((struct cgroup_entry *)must(entry))->delegates = false;
		notes_remove(&ledger->delegated, step->group);
	}
	model_check(survey);
}

static inline void model_finish(struct survey *survey, const struct spec *spec)
{
	struct ledger *ledger = &survey->ledger;

	spec_free(&ledger->in_force);
	spec_copy(&ledger->in_force, spec);
	hwloc_bitmap_free(ledger->touched);
	ledger->touched = spec_reserved(spec);
	ledger->phase = LEDGER_READY;
}

/* Runs the steps to spec, after which there must be no difference left. */
static inline void model_converge(struct survey *survey, const struct spec *spec)
{
	auto_difference struct difference difference;
	auto_difference struct difference after;

	difference_find(spec, survey, &difference);
	assert_null(difference_refusal(&difference));
	assert_true(!spec->count || !difference.steps.count == !difference.drift.count);
	for_each_item(step, &difference.steps)
		model_run_step(survey, step);
	model_finish(survey, spec);
	difference_find(spec, survey, &after);
	if (after.drift.count)
		fail_msg("%s", after.drift.items[0].text);
	assert_int_equal(after.steps.count, 0);
}
