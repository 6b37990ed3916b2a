/*
 * The steps for partitions inside another program's cgroup. Such a partition takes its CPUs from
 * the root, through the cpuset.cpus.exclusive of every group on the way down.
 */
#include "cpuset/planner.h"

#define EXCLUSIVE "cpus.exclusive"

/* The CPUs of the nested partitions that are to lie below a group. */
static cpus_t *needed_below(const struct planner *planner, const char *group)
{
	cpus_t *cpus = cpus_new();

	for_each_item(partition, planner->spec) {
		if (!partition_is_nested(partition) || same_text(partition->cgroup, group))
			continue;
		if (cgroup_is_within(partition->cgroup, group))
			cpus_add_all(cpus, partition->cpus);
	}
	return cpus;
}

/* With growing, it takes what is needed; otherwise it only gives up what no longer is. */
static void plan_exclusive(struct planner *planner, const struct cgroup_entry *entry, bool growing)
{
	auto_free char *path = hierarchy_path(&planner->survey->hierarchy, entry->name, EXCLUSIVE);
	const struct claim *claim = ledger_claim(planner->ledger, path);
	auto_cpus cpus_t *wanted = needed_below(planner, entry->name);

	if (cpus_empty(wanted) && !(claim && claim->written.count))
		return;
	auto_cpus cpus_t *theirs = cpus_without(entry->exclusive, planner->ledger->touched);
	auto_cpus cpus_t *owed = cpus_from_list_or_empty(claim ? claim->original : "");

	cpus_keep_only(owed, entry->exclusive);
	cpus_add_all(owed, theirs);
	cpus_add_all(wanted, owed);
	auto_cpus cpus_t *kept = cpus_common(entry->exclusive, wanted);
	auto_free char *from = cpus_to_list(growing ? kept : entry->exclusive);
	auto_free char *to = cpus_to_list(growing ? wanted : kept);
	auto_free char *original = cpus_to_list(owed);
	struct assignment assignment = {path, VALUE_LIST, from, original, to};

	if (planner_set(planner, growing ? PHASE_CARVE : PHASE_RELEASE, &assignment))
		planner_drift(planner, NULL, "cgroup /%s sets CPUs %s aside instead of %s",
			      entry->name, CPUS_TEXT(entry->exclusive), CPUS_TEXT(wanted));
}

static const char *wanted_type(const struct partition *partition)
{
	return partition->balanced ? PARTITION_ROOT : PARTITION_ISOLATED;
}

static bool is_sound(const struct planner *planner, const struct partition *partition,
		     const struct cgroup_entry *entry)
{
	if (!entry || !same_text(entry->partition, wanted_type(partition)) ||
	    !cpus_equal(entry->claimed, partition->cpus))
		return false;
	return !cpus_overlap(planner->survey->tree.items[0].effective, partition->cpus);
}

static void plan_release(struct planner *planner, const struct partition *partition)
{
	const struct cgroup_entry *entry =
		cgroup_tree_find(&planner->survey->tree, partition->cgroup);
	struct steps *steps = &planner->phases[PHASE_RELEASE];

	if (!entry || !*entry->partition || is_sound(planner, partition, entry))
		return;
	steps_set_group(steps, entry->name, "cpus.partition", "member");
	steps_set_group(steps, entry->name, EXCLUSIVE, "");
}

static void plan_carving(struct planner *planner, const struct partition *partition)
{
	const struct cgroup_entry *entry =
		cgroup_tree_find(&planner->survey->tree, partition->cgroup);
	struct steps *steps = &planner->phases[PHASE_CARVE];
	const char *group = partition->cgroup;
	const char *type = wanted_type(partition);

	if (is_sound(planner, partition, entry) && cpus_equal(entry->mems, partition->mems))
		return;
	planner_drift(planner, partition->cpus, "cpuset /%s is not %s's partition of CPUs %s",
		      group, partition->name, CPUS_TEXT(partition->cpus));
	if (!entry || !ledger_owns(planner->ledger, group))
		steps_add(steps, STEP_CREATE_THREADED, group);
	/* systemd would otherwise disable cpuset above it, at its next reload. */
	steps_add(steps, STEP_GUARD_GROUP, group);
	/* Linux 6.12 takes isolcpus= CPUs only into a partition that is isolated already. */
	if (!entry && cpus_overlap(partition->cpus, planner->survey->isolcpus))
		steps_set_group(steps, group, "cpus.partition", type)->unchecked = true;
	steps_set_group_list(steps, group, EXCLUSIVE, partition->cpus);
	steps_set_group_list(steps, group, "cpus", partition->cpus);
	steps_set_group_list(steps, group, "mems", partition->mems);
	steps_set_group(steps, group, "cpus.partition", type);
}

static void plan_way_down(struct planner *planner, const struct cgroup_entry *entry)
{
	auto_cpus cpus_t *needed = needed_below(planner, entry->name);

	plan_exclusive(planner, entry, true);
	if (cpus_empty(needed) || entry->delegates)
		return;
	steps_add(&planner->phases[PHASE_CARVE], STEP_ENABLE_CONTROLLER, entry->name);
	planner_drift(planner, NULL, "cgroup /%s does not enable cpuset for its children",
		      entry->name);
}

static void plan_way_up(struct planner *planner, const struct cgroup_entry *entry)
{
	auto_cpus cpus_t *needed = needed_below(planner, entry->name);

	plan_exclusive(planner, entry, false);
	if (!cpus_empty(needed) || !notes_have(&planner->ledger->delegated, entry->name))
		return;
	steps_add(&planner->phases[PHASE_WIDEN], STEP_DISABLE_CONTROLLER, entry->name);
	planner_drift(planner, NULL, "cgroup /%s no longer needs cpuset for its children",
		      entry->name);
}

static bool can_carve(const struct planner *planner, const struct partition *partition)
{
	return partition_is_nested(partition) &&
	       cpus_overlap(partition->cpus, planner->survey->online);
}

void plan_nested(struct planner *planner)
{
	const struct cgroup_tree *tree = &planner->survey->tree;

	if (planner->survey->hierarchy.version != 2)
		return;
	for_each_item(partition, planner->spec)
		if (can_carve(planner, partition))
			plan_release(planner, partition);
	for (size_t i = tree->count; i-- > 1;)
		plan_way_up(planner, &tree->items[i]);
	for (size_t i = 1; i < tree->count; i++)
		plan_way_down(planner, &tree->items[i]);
	for_each_item(partition, planner->spec)
		if (can_carve(planner, partition))
			plan_carving(planner, partition);
}
