#include "cpuset/plan/memory.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cpuset/plan/planner.h"
#include "cpuset/write/unit_files.h"
#include "machine/huge_pages.h"
#include "machine/systemd_units.h"

#define NO_SWAP_LIMIT "max"

/* A partition of several nodes has an equal part on each. It need not be in effect yet. */
static int64_t pages_on(const struct spec *spec, int node, int64_t page_bytes)
{
	int64_t pages = 0;

	for_each_item(partition, spec) {
		if (!partition->huge_bytes || !cpus_has(partition->mems, node))
			continue;
		pages += howmany(howmany(partition->huge_bytes, page_bytes),
				 cpus_count(partition->mems));
	}
	return pages;
}

static cpus_t *nodes_with_pools(const struct spec *spec)
{
	cpus_t *nodes = cpus_new();

	for_each_item(partition, spec)
		if (partition->huge_bytes)
			cpus_add_all(nodes, partition->mems);
	return nodes;
}

/* systemd limits whole units, and a threaded cgroup has no memory of its own. */
static char *swap_cgroup(const struct partition *partition)
{
	bool is_threaded = partition->home == HOME_CHILD || partition->adoption.vm;
	char *unit = is_threaded ? system_unit_above(partition->cgroup) : NULL;

	if (unit)
		return unit;
	if (partition->adoption.vm)
		return must_copy(partition->adoption.origin ?: partition->cgroup);
	return is_threaded ? cgroup_parent(partition->cgroup) : must_copy(partition->cgroup);
}

static char *swap_path(const struct hierarchy *hierarchy, const char *cgroup)
{
	return must_format("%s/%s" SWAP_LIMIT_FILE, hierarchy->mount, cgroup);
}

static char *control_path(const struct hierarchy *hierarchy)
{
	return hierarchy_path(hierarchy, "", "cgroup.subtree_control");
}

static int check_huge_pages(const struct spec *spec, const struct partition *partition,
			    const struct state *state, struct error *error)
{
	int64_t size = huge_page_bytes();

	if (!size)
		return fail_input(error, "this kernel has no huge pages. Remove this line.");
	for_each_cpu(node, partition->mems) {
		int64_t held = pages_on(&state->recorded.in_force, node, size) * size;
		int64_t wanted = pages_on(spec, node, size) * size;
		int64_t room = huge_pool_room_bytes(node);

		if (room >= 0 && wanted > held + room)
			return fail(
				error,
				"node %d has too little memory for %s of huge pages: it can spare "
				"%s. Ask for less.",
				node, SIZE_TEXT(wanted), SIZE_TEXT(held + room));
	}
	return 0;
}

static int check_swap(const struct partition *partition, const struct hierarchy *hierarchy,
		      struct error *error)
{
	auto_free char *controllers = hierarchy->version == 2
					      ? hierarchy_read(hierarchy, "", "cgroup.controllers")
					      : NULL;

	if (!controllers || !text_has_word(controllers, "memory", " "))
		return fail_input(error, "it needs the memory controller of cgroup v2, which this "
					 "machine does not use. Remove this line.");
	if (partition->home == HOME_GROUP && partition_is_adopted(partition))
		return fail_input(error, "its program has no cgroup of its own to limit. Remove "
					 "this line.");
	return 0;
}

int memory_check(const struct spec *spec, const struct state *state, struct error *error)
{
	for_each_item(partition, spec) {
		if (!partition->line)
			continue;
		if (partition->huge_bytes && check_huge_pages(spec, partition, state, error) < 0)
			return spec_blame(spec, partition, "hugepages", error);
		if (partition->bars_swap && check_swap(partition, &state->hierarchy, error) < 0)
			return spec_blame(spec, partition, "swap", error);
	}
	return 0;
}

static void read_into(struct survey *survey, const char *path, enum value_type type)
{
	struct error ignored;
	auto_free char *value = value_read(path, type, &ignored);

	if (value)
		survey_put_value(survey, path, value);
}

void survey_memory(struct survey *survey, const struct spec *wanted)
{
	auto_cpus cpus_t *nodes = nodes_with_pools(wanted);

	survey->huge_page_bytes = cpus_empty(nodes) ? 0 : huge_page_bytes();
	for_each_cpu(node, nodes) {
		auto_free char *path = huge_pool_path(node);

		read_into(survey, path, VALUE_PAGES);
	}
	for_each_item(partition, wanted) {
		if (!partition->bars_swap)
			continue;
		auto_free char *cgroup = swap_cgroup(partition);
		auto_free char *path = swap_path(&survey->hierarchy, cgroup);
		auto_free char *control = control_path(&survey->hierarchy);
		auto_free char *drop_in = swap_drop_in_path(cgroup_leaf(cgroup));

		read_into(survey, path, VALUE_TEXT);
		read_into(survey, control, VALUE_MEMORY_SWITCH);
		read_into(survey, drop_in, VALUE_FILE);
	}
}

/* Ours come on top of the pool that was there, which is someone else's. */
static void plan_pool(struct planner *planner, int node)
{
	int64_t pages = pages_on(planner->spec, node, planner->survey->huge_page_bytes);
	auto_free char *path = huge_pool_path(node);
	const struct saved_value *saved = saved_value_find(planner->recorded, path);
	const char *current = survey_value(planner->survey, path);

	if (!current) {
		planner_drift(planner, NULL, "node %d has no pool of huge pages", node)->refusal =
			must_format("cannot reserve huge pages: there is no %s.", path);
		return;
	}
	const char *original = planner_original(planner, path, current, false);
	bool was_raised = saved && saved->written.count && original == current &&
			  strtoll(current, NULL, 10) >= strtoll(saved->original, NULL, 10) + pages;
	auto_free char *wanted =
		must_format("%lld", strtoll(original, NULL, 10) + (was_raised ? 0 : pages));
	struct assignment assignment = {path, VALUE_PAGES, current, original, .wanted = wanted};

	if (planner_set(planner, PHASE_CLEAR, &assignment))
		planner_drift(planner, NULL, "node %d has %s huge pages instead of %s", node,
			      current, wanted);
}

/* Gives whether the controller is yet to be enabled. systemd sees to that by itself. */
static bool plan_memory_controller(struct planner *planner)
{
	auto_free char *path = control_path(&planner->survey->hierarchy);
	const char *current = survey_value(planner->survey, path);

	if (!current || planner->survey->under_systemd)
		return false;
	struct assignment assignment = {path, VALUE_MEMORY_SWITCH, current,
					planner_original(planner, path, current, false),
					.wanted = MEMORY_ON};

	if (!planner_has_planned(planner, path))
		planner_set(planner, PHASE_CLEAR, &assignment);
	return !same_text(current, MEMORY_ON);
}

static void plan_swap(struct planner *planner, const struct partition *partition)
{
	const struct survey *survey = planner->survey;
	auto_free char *cgroup = swap_cgroup(partition);
	auto_free char *path = swap_path(&survey->hierarchy, cgroup);
	const char *current = survey_value(survey, path);
	bool is_unit = cgroup_is_system_unit(cgroup) || partition->home == HOME_SLICE;

	/* A unit keeps its limit through reloads and restarts only if systemd knows of it. */
	if (survey->under_systemd && is_unit &&
	    !(partition->dormant && partition_is_hosted(partition))) {
		auto_free char *drop_in = swap_drop_in_path(cgroup_leaf(cgroup));
		auto_free char *text = drop_in_for_swap(cgroup_leaf(cgroup));

		plan_unit_file(planner, drop_in, text);
	}
	if (partition->dormant || planner_has_planned(planner, path))
		return;
	bool is_to_come =
		plan_memory_controller(planner) || !cgroup_tree_find(&survey->tree, cgroup);

	if (!same_text(current, "0"))
		planner_drift(planner, NULL, "the programs of %s can be swapped out",
			      partition->name);
	if (!current && !is_to_come)
		return;
	current = current ?: NO_SWAP_LIMIT;
	bool is_overridden = spec_find_cgroup(&planner->recorded->in_force, partition->cgroup);
	struct assignment assignment = {path, VALUE_TEXT, current,
					planner_original(planner, path, current, is_overridden),
					.wanted = "0"};

	planner_set(planner, PHASE_SETTLE, &assignment);
}

void plan_memory(struct planner *planner)
{
	auto_cpus cpus_t *nodes = nodes_with_pools(planner->spec);

	for_each_cpu(node, nodes)
		if (planner->survey->huge_page_bytes)
			plan_pool(planner, node);
	for_each_item(partition, planner->spec)
		if (partition->bars_swap)
			plan_swap(planner, partition);
}
