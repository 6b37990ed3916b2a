/* A model of the kernel's cpusets, systemd and irqbalance. It refuses what they would. */
#pragma once

#include "cpuset/plan/assess.h"
#include "machine/settings.h"
#include "machine/systemd_units.h"
#include "unit.h"

#define MODEL_MOUNT "/cg"
#define MODEL_WORKQUEUES (setting_named("unbound workqueues")->path)

struct model {
	struct survey survey;

	/* A bystander's thread. Linux 6.1 resets its affinity whenever cpusets change around it. */
	cpus_t *pin;
	cpus_t *saved_pin; /* NULL until it is in the journal */
	bool is_swept;	   /* on v1, out of the root cpuset */

	bool workqueues_are_cornered; /* no CPU is free both before and after this change */

	json_t *unit_files;	 /* from a path to its text */
	json_t *loaded_files;	 /* those that systemd has read */
	bool holds_limits;	 /* until the next reload */
	bool slices_linger;	 /* until teardown, as when a service has yet to restart */
	struct strings gathered; /* the cgroups that adopted threads have moved into */
	struct strings ruled;	 /* the cgroups whose threads have what rules give */

	/* A bit for each kind of step that ran, and for each kind of home that came and went. */
	uint64_t steps_run, homes_taken, homes_released;
};

static inline struct cgroup_entry *model_root(const struct model *model)
{
	return model->survey.tree.items;
}

static inline bool model_is_v2(const struct model *model)
{
	return model->survey.hierarchy.version == 2;
}

static inline struct cgroup_entry *model_cgroup(const struct model *model, const char *name)
{
	struct cgroup_entry *entry = cgroup_tree_find(&model->survey.tree, name);

	if (!entry)
		fail_msg("there is no cgroup /%s", name);
	return must(entry);
}

static inline struct cgroup_entry *model_parent(const struct model *model, const char *name)
{
	auto_free char *parent = cgroup_parent(name);

	return model_cgroup(model, parent);
}

static inline bool model_is_child(const struct model *model, const struct cgroup_entry *entry,
				  const struct cgroup_entry *parent)
{
	return *entry->name && model_parent(model, entry->name) == parent;
}

static inline void model_start(struct model *model, int version, const struct topology *topology)
{
	const cpus_t *online = topology->online;
	auto_free char *mask = cpus_to_mask(online);
	auto_free char *list = cpus_to_list(online);
	struct survey *survey = &model->survey;

	*model = (struct model){
		.survey = {.hierarchy = {MODEL_MOUNT, version, "cpuset."},
			   .knows_stuck_irqs = true,
			   .online = cpus_copy(online),
			   .isolcpus = cpus_copy(topology->isolcpus),
			   .isolated = cpus_new(),
			   .values = json_object()},
		.pin = cpus_copy(online),
		.unit_files = json_object(),
		.loaded_files = json_object(),
	};
	journal_state_read(&(struct records){0}, &survey->recorded);
	struct cgroup_entry *root = cgroup_tree_add(&survey->tree, "");

	cpus_add_all(root->effective, online);
	cpus_add_all(root->mems, hwloc_topology_get_topology_nodeset(topology->hwloc));
	root->delegates = version == 1;
	root->balanced = true;
	survey_put_value(survey, DEFAULT_IRQ_AFFINITY, mask);
	survey_put_value(survey, MODEL_WORKQUEUES, mask);
	survey_put_value(survey, setting_named("watchdog")->path, list);
	survey_put_value(survey, setting_named("stat-interval")->path, "1");
	for_each_cpu(cpu, online)
		survey_put_value(survey, setting_path(setting_named("governor"), cpu).text,
				 "powersave");
}

static inline void model_free(struct model *model)
{
	survey_free(&model->survey);
	hwloc_bitmap_free(model->pin);
	hwloc_bitmap_free(model->saved_pin);
	json_decref(model->unit_files);
	json_decref(model->loaded_files);
	strings_free(&model->gathered);
	strings_free(&model->ruled);
}
#define auto_model CLEANUP(model_free)

static inline void model_add_irq(struct model *model, const char *name, const cpus_t *cpus)
{
	struct irqs *irqs = &model->survey.irqs;
	int number = (int)irqs->count;

	*LIST_ADD(irqs) = (struct irq){number, cpus_copy(cpus), .name = must_copy(name)};
	survey_save_irqs(&model->survey);
}

static inline struct cgroup_entry *model_mkdir(struct model *model, const char *name)
{
	bool has_cpuset = model_parent(model, name)->delegates;

	assert_null(cgroup_tree_find(&model->survey.tree, name));
	struct cgroup_entry *entry = cgroup_tree_add(&model->survey.tree, name);

	entry->balanced = true;
	entry->delegates = !model_is_v2(model);
	if (model_is_v2(model) && has_cpuset)
		snprintf(entry->partition, sizeof(entry->partition), "member");
	return entry;
}

static inline void model_add_neighbour(struct model *model, const char *name, const cpus_t *cpus)
{
	model_root(model)->delegates = true;
	cpus_add_all(model_mkdir(model, name)->claimed, cpus);
}

static inline void model_rmdir(struct model *model, struct cgroup_entry *entry)
{
	struct cgroup_tree *tree = &model->survey.tree;
	size_t following = tree->count - 1 - (size_t)(entry - tree->items);

	for_each_item(other, tree)
		assert_false(model_is_child(model, other, entry));
	strings_remove(&model->gathered, entry->name);
	cgroup_entry_free(entry);
	memmove(entry, entry + 1, following * sizeof(*entry));
	tree->count--;
}

static inline void model_reset_pin(struct model *model)
{
	if (!model->saved_pin)
		fail_msg("the kernel resets a pin that is not on record");
	hwloc_bitmap_copy(model->pin, model_root(model)->effective);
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

static inline void model_check_pair(const struct model *model, const struct cgroup_entry *entry,
				    const struct cgroup_entry *other)
{
	auto_cpus cpus_t *held = cgroup_exclusive_cpus(entry);

	if (!*entry->name)
		return;
	if (!model_is_v2(model) && cgroup_is_within(other->name, entry->name))
		assert_true(cpus_within(other->claimed, entry->claimed));
	if (cpus_empty(held) || !model_is_child(model, other, model_parent(model, entry->name)))
		return;
	if (cpus_overlap(held, other->exclusive) ||
	    (cgroup_is_exclusive(entry) && cpus_overlap(held, other->claimed)))
		fail_msg("/%s overlaps CPUs %s of /%s", other->name, CPUS_TEXT(held), entry->name);
}

/* Linux 6.12 may deadlock if the change of an isolated partition moves the workqueues. */
static inline void model_isolate(struct model *model, const cpus_t *isolated)
{
	auto_cpus cpus_t *mask = cpus_from_mask(survey_value(&model->survey, MODEL_WORKQUEUES));
	auto_cpus cpus_t *changed = cpus_new();

	hwloc_bitmap_xor(changed, isolated, model->survey.isolated);
	if (cpus_overlap(changed, mask) && !model->workqueues_are_cornered)
		fail_msg("the kernel moves the workqueues, on CPUs %s", CPUS_TEXT(changed));
	hwloc_bitmap_copy(model->survey.isolated, isolated);
}

/* After each step: works out what the partitions leave to the root, and that all are valid. */
static inline void model_settle(struct model *model)
{
	const struct survey *survey = &model->survey;
	auto_cpus cpus_t *shared = cpus_copy(survey->online);
	auto_cpus cpus_t *isolated = cpus_new();

	for_each_item(entry, &survey->tree) {
		bool is_partition = model_is_v2(model) && cgroup_is_exclusive(entry);

		if (is_partition)
			cpus_remove_all(shared, model_cpus_of(entry));
		if (same_text(entry->partition, PARTITION_ISOLATED))
			cpus_add_all(isolated, model_cpus_of(entry));
		if (is_partition && !entry->top_level)
			model_check_way(survey, entry);
		for_each_item(other, &survey->tree)
			if (other != entry)
				model_check_pair(model, entry, other);
	}
	assert_false(cpus_within(shared, survey->isolcpus));
	cpus_remove_all(isolated, survey->isolcpus);
	model_isolate(model, isolated);
	if (cpus_equal(shared, model_root(model)->effective))
		return;
	hwloc_bitmap_copy(model_root(model)->effective, shared);
	model_reset_pin(model);
}

/* On v2, the children gain or lose their cpuset files. */
static inline void model_delegate(struct model *model, const char *name, bool enable)
{
	struct cgroup_entry *entry = model_cgroup(model, name);

	assert_true(model_is_v2(model));
	if (entry->delegates == enable)
		return;
	assert_true(!*name || model_parent(model, name)->delegates);
	entry->delegates = enable;
	for_each_item(child, &model->survey.tree) {
		if (!model_is_child(model, child, entry))
			continue;
		if (child->delegates || cgroup_is_exclusive(child) || !cpus_empty(child->exclusive))
			fail_msg("/%s still uses cpuset", child->name);
		snprintf(child->partition, sizeof(child->partition), "%s", enable ? "member" : "");
		hwloc_bitmap_zero(child->claimed);
		hwloc_bitmap_zero(child->mems);
	}
	if (!*name && model->saved_pin)
		model_reset_pin(model);
}

/* NULL if the file is no list. */
static inline cpus_t *model_list(const struct cgroup_entry *entry, const char *file)
{
	if (same_text(file, "cpus"))
		return entry->claimed;
	if (same_text(file, "mems"))
		return entry->mems;
	return same_text(file, "cpus.exclusive") ? entry->exclusive : NULL;
}

static inline void model_write_cgroup(struct model *model, const char *name, const char *file,
				      const char *value)
{
	struct cgroup_entry *entry = model_cgroup(model, name);
	auto_cpus cpus_t *cpus = cpus_from_list_or_empty(value);
	cpus_t *list = model_list(entry, file);
	bool is_v2 = model_is_v2(model);

	if (is_v2 && !model_parent(model, name)->delegates)
		fail_msg("/%s has no cpuset files", name);
	if (list) {
		assert_true(cpus_within(cpus, list == entry->mems ? model_root(model)->mems
								  : model->survey.online));
		assert_false(cpus_empty(cpus) && cgroup_is_exclusive(entry) &&
			     list == model_cpus_of(entry));
		hwloc_bitmap_copy(list, cpus);
	} else if (is_v2 && same_text(file, "cpus.partition")) {
		snprintf(entry->partition, sizeof(entry->partition), "%s", value);
	} else if (!is_v2 && same_text(file, "cpu_exclusive")) {
		entry->cpu_exclusive = same_text(value, "1");
	} else if (!is_v2 && same_text(file, "sched_load_balance")) {
		entry->balanced = same_text(value, "1");
	} else if (is_v2 || !same_text(file, "memory_migrate")) {
		fail_msg("/%s has no file %s", name, file);
	}
}

/* The cgroup of a path, and the file without its prefix. NULL if it is in no cgroup. */
static inline char *model_split(const char *path, const char **file)
{
	if (!starts_with(path, MODEL_MOUNT "/"))
		return NULL;
	*file = cgroup_leaf(path) + strlen("cpuset.");
	return cgroup_parent(path + strlen(MODEL_MOUNT "/"));
}

/* NULL if it is not there. An absent unit file reads as empty. */
static inline char *model_read(const struct model *model, const char *path, enum value_type type)
{
	const char *file = NULL;
	auto_free char *name = model_split(path, &file);

	if (type == VALUE_FILE)
		return must_copy(json_get_text(model->unit_files, path));
	if (!name)
		return must_copy_optional(survey_value(&model->survey, path));
	const struct cgroup_entry *entry = cgroup_tree_find(&model->survey.tree, name);

	if (!entry || (model_is_v2(model) && !*entry->partition))
		return NULL;
	if (same_text(file, "sched_load_balance"))
		return must_format("%d", entry->balanced);
	return cpus_to_list(must(model_list(entry, file)));
}

/* To a file of the kernel's, by us or by someone else. */
static inline void model_write(struct model *model, const char *path, const char *value)
{
	const char *file = NULL;
	auto_free char *name = model_split(path, &file);

	if (name) {
		model_write_cgroup(model, name, file, value);
		return;
	}
	assert_non_null(survey_value(&model->survey, path));
	survey_put_value(&model->survey, path, value);
	for_each_item(irq, &model->survey.irqs) {
		auto_free char *its_path = irq_path(irq->number);
		auto_cpus cpus_t *cpus = cpus_from_list_or_empty(value);

		if (!same_text(path, its_path))
			continue;
		assert_false(cpus_empty(cpus));
		hwloc_bitmap_copy(irq->cpus, cpus);
	}
}

static inline void model_write_unit_file(struct model *model, const char *path, const char *text)
{
	assert_true(model->survey.under_systemd);
	if (*text)
		json_put(model->unit_files, path, json_string(text));
	else
		json_object_del(model->unit_files, path);
}

/* Whether one set of files starts a service in a slice, and the other does not. */
static inline bool model_moves_a_service(json_t *files, const json_t *others)
{
	const char *path;
	json_t *text;

	json_object_foreach(files, path, text)
		if (strstr(json_string_value(text), "[Service]\nSlice=") &&
		    !json_equal(text, json_object_get(others, path)))
			return true;
	return false;
}

static inline void model_reload(struct model *model)
{
	assert_true(model->survey.under_systemd);
	/* systemd enables controllers where a service is configured to be, not where it runs. */
	if (model_moves_a_service(model->unit_files, model->loaded_files) ||
	    model_moves_a_service(model->loaded_files, model->unit_files))
		assert_true(model->holds_limits);
	model->holds_limits = false;
	/* And it switches cpuset off above a partition that is no unit, unless the kernel refuses.
	 */
	for_each_item(entry, &model->survey.tree)
		if (cgroup_is_exclusive(entry) && !cgroup_is_unit(entry->name))
			assert_true(entry->delegates);
	json_decref(model->loaded_files);
	model->loaded_files = json_deep_copy(model->unit_files);
}

/* All that teardown must put back. */
static inline json_t *model_snapshot(const struct model *model)
{
	json_t *all = json_pack("{s:s, s:b, s:s?, s:o, s:o}", "pin", CPUS_TEXT(model->pin), "swept",
				model->is_swept, "bans", model->survey.irqbalance.original, "files",
				json_deep_copy(model->unit_files), "loaded",
				json_deep_copy(model->loaded_files));
	const char *path;
	json_t *value;

	json_object_foreach(model->survey.values, path, value)
		if (!starts_with(path, MODEL_MOUNT "/") && !starts_with(path, "/run/"))
			json_object_set(all, path, value);
	for_each_item(entry, &model->survey.tree) {
		auto_free char *key = must_format(MODEL_MOUNT "/%s", entry->name);

		json_put(all, key,
			 json_sprintf("cpus %s, mems %s, exclusive %s, '%s', flags %d%d%d",
				      CPUS_TEXT(entry->claimed), CPUS_TEXT(entry->mems),
				      CPUS_TEXT(entry->exclusive), entry->partition,
				      entry->delegates, entry->cpu_exclusive, entry->balanced));
	}
	return all;
}

static inline void model_assert_as(const struct model *model, json_t *before)
{
	auto_json *now = model_snapshot(model);
	const char *key;
	json_t *value;

	json_object_foreach(now, key, value)
		if (!json_equal(value, json_object_get(before, key)))
			fail_msg("%s is left as %s", key, json_dumps(value, JSON_ENCODE_ANY));
	assert_int_equal(json_object_size(now), json_object_size(before));
}
