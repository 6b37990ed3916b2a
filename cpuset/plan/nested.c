/*
 * The steps for partitions at or inside a program's own cgroup. Such a partition takes its CPUs
 * from the root, through the cpuset.cpus.exclusive of every cgroup on the way down.
 */
#include "base/alloc.h"
#include "cpuset/home/home.h"
#include "cpuset/plan/planner.h"
#include "machine/systemd_units.h"

#define EXCLUSIVE "cpus.exclusive"

static const struct cgroup_entry *entry_of(const struct planner *planner, const char *cgroup)
{
	return cgroup_tree_find(&planner->survey->tree, cgroup);
}

/* Whether a cgroup that is not ours lies on the way to a partition, or is that partition. */
static bool leads_to(const char *cgroup, const struct partition *partition)
{
	if (!partition_is_nested(partition) || !cgroup_is_within(partition->cgroup, cgroup))
		return false;
	return !home_of(partition->home)->is_made_by_us || !same_text(partition->cgroup, cgroup);
}

static cpus_t *needed_in(const struct planner *planner, const char *cgroup)
{
	cpus_t *cpus = cpus_new();

	for_each_item(partition, planner->split)
		if (leads_to(cgroup, partition))
			cpus_add_all(cpus, partition->cpus);
	return cpus;
}

static bool lies_below(const struct partition *partition, const char *cgroup)
{
	return cgroup_is_within(partition->cgroup, cgroup) && !same_text(partition->cgroup, cgroup);
}

static bool nests_below(const struct spec *spec, const char *cgroup)
{
	for_each_item(partition, spec)
		if (partition_is_nested(partition) && lies_below(partition, cgroup))
			return true;
	return false;
}

/* Above a stopped unit that we wait for, systemd switches cpuset off and on as it sees fit. */
static bool waits_below(const struct spec *spec, const char *cgroup)
{
	for_each_item(partition, spec)
		if (partition->home == HOME_IN_PLACE && partition->adoption.unit &&
		    lies_below(partition, cgroup))
			return true;
	return false;
}

/* With growing, it takes what is needed; otherwise it only gives up what no longer is. */
static void plan_exclusive(struct planner *planner, const char *cgroup, bool growing)
{
	auto_free char *path = hierarchy_path(&planner->survey->hierarchy, cgroup, EXCLUSIVE);
	const struct saved_value *saved = saved_value_find(planner->recorded, path);
	auto_cpus cpus_t *wanted = needed_in(planner, cgroup);

	if (cpus_empty(wanted) && !(saved && saved->written.count))
		return;
	const struct cgroup_entry *entry = entry_of(planner, cgroup);
	auto_cpus cpus_t *held = entry ? cpus_copy(entry->exclusive) : cpus_new();
	auto_cpus cpus_t *theirs = cpus_without(held, planner->recorded->touched);
	auto_cpus cpus_t *owed = cpus_from_list_or_empty(saved ? saved->original : "");

	cpus_keep_only(owed, held);
	cpus_add_all(owed, theirs);
	cpus_add_all(wanted, owed);
	auto_cpus cpus_t *kept = cpus_common(held, wanted);
	auto_free char *from = cpus_to_list(growing ? kept : held);
	auto_free char *to = cpus_to_list(growing ? wanted : kept);
	auto_free char *original = cpus_to_list(owed);
	struct assignment assignment = {path, VALUE_LIST, from, original, .wanted = to};

	if (planner_set(planner, growing ? PHASE_CARVE : PHASE_RELEASE, &assignment))
		planner_drift(planner, NULL, "cgroup /%s sets CPUs '%s' aside instead of '%s'",
			      cgroup, CPUS_TEXT(held), CPUS_TEXT(wanted));
}

/* Where CPUs can be set aside only from a cgroup's own list, it gets one that hinders nobody. */
static void plan_list(struct planner *planner, const char *cgroup, const cpus_t *needed)
{
	const struct cgroup_entry *entry = entry_of(planner, cgroup);
	auto_free char *path = hierarchy_path(&planner->survey->hierarchy, cgroup, "cpus");
	auto_free char *current = entry ? cpus_to_list(entry->claimed) : must_copy("");
	const char *original = planner_original(planner, path, current, false);
	auto_cpus cpus_t *cpus = cpus_from_list_or_empty(original);

	if (cpus_empty(cpus))
		cpus_add_all(cpus, planner->housekeeping);
	if (spec_find_cgroup(planner->split, cgroup))
		hwloc_bitmap_zero(cpus);
	cpus_add_all(cpus, needed);
	auto_free char *wanted = cpus_to_list(cpus);
	struct assignment assignment = {path, VALUE_LIST, current, original, .wanted = wanted};

	strings_add(&planner->units_in_use, "%s", cgroup_leaf(cgroup));
	/* At the top it must leave the CPUs of our other partitions before those are made. */
	if (planner_set(planner, strchr(cgroup, '/') ? PHASE_CARVE : PHASE_NARROW, &assignment))
		planner_drift(planner, NULL, "cgroup /%s has CPUs '%s' instead of '%s'", cgroup,
			      current, wanted);
}

static void plan_way_down(struct planner *planner, const char *cgroup)
{
	const struct cgroup_entry *entry = entry_of(planner, cgroup);
	auto_cpus cpus_t *needed = needed_in(planner, cgroup);

	if (!entry && cpus_empty(needed))
		return;
	if (planner->survey->nesting_needs_lists && !cpus_empty(needed))
		plan_list(planner, cgroup, needed);
	plan_exclusive(planner, cgroup, true);
	if (!nests_below(planner->split, cgroup) || (entry && entry->delegates))
		return;
	steps_add(&planner->phases[PHASE_CARVE], STEP_ENABLE_CONTROLLER, cgroup);
	planner_drift(planner, NULL, "cgroup /%s does not enable cpuset for its children", cgroup);
}

static void plan_way_up(struct planner *planner, const char *cgroup)
{
	plan_exclusive(planner, cgroup, false);
	if (nests_below(planner->split, cgroup) || waits_below(planner->split, cgroup) ||
	    !strings_have(&planner->recorded->delegated, cgroup))
		return;
	steps_add(&planner->phases[PHASE_CLOSE], STEP_DISABLE_CONTROLLER, cgroup);
	planner_drift(planner, NULL, "cgroup /%s no longer needs cpuset for its children", cgroup);
}

static const char *wanted_type(const struct partition *partition)
{
	return partition_balances(partition) ? PARTITION_ROOT : PARTITION_ISOLATED;
}

static bool is_sound(const struct planner *planner, const struct partition *partition)
{
	const struct cgroup_entry *entry = entry_of(planner, partition->cgroup);

	if (!entry || !same_text(entry->partition, wanted_type(partition)) ||
	    !cpus_equal(entry->exclusive, partition->cpus))
		return false;
	return !cpus_overlap(planner->survey->tree.items[0].effective, partition->cpus);
}

static bool can_carve(const struct planner *planner, const struct partition *partition)
{
	return cpus_overlap(partition->cpus, planner->survey->online);
}

static void plan_release(struct planner *planner, const struct partition *partition)
{
	const struct cgroup_entry *entry = entry_of(planner, partition->cgroup);
	struct steps *steps = &planner->phases[PHASE_RELEASE];

	if (!entry || !*entry->partition || is_sound(planner, partition))
		return;
	steps_set_group(steps, entry->name, "cpus.partition", "member");
	if (home_of(partition->home)->is_made_by_us)
		steps_set_group(steps, entry->name, EXCLUSIVE, "");
}

static void plan_taking(struct planner *planner, enum phase phase,
			const struct partition *partition)
{
	if (entry_of(planner, partition->cgroup) &&
	    journal_home(planner->recorded, partition->cgroup) == partition->home)
		return;
	steps_add(&planner->phases[phase], STEP_TAKE_HOME, partition->cgroup)->home =
		partition->home;
	planner_drift(planner, partition->cpus, "cgroup /%s is not %s's partition yet",
		      partition->cgroup, partition->name);
}

/*
 * Before Linux 7.0, a sibling that names one of its CPUs makes a partition invalid. On any kernel,
 * the cgroups on the way down cannot set aside all that a sibling of theirs names.
 */
static bool is_rival(const struct planner *planner, const struct partition *partition,
		     const struct cgroup_entry *entry)
{
	auto_free char *parent = cgroup_parent(partition->cgroup);
	auto_free char *its_parent = cgroup_parent(entry->name);

	if (!*entry->name || !cpus_overlap(entry->claimed, partition->cpus) ||
	    cgroup_is_within(partition->cgroup, entry->name))
		return false;
	if (journal_owns(planner->recorded, entry->name) || slice_is_ours(entry->name))
		return false;
	if (same_text(its_parent, parent))
		return true;
	return (entry->top_level || cgroup_is_within(parent, its_parent)) &&
	       cpus_within(entry->claimed, planner->reserved);
}

static void check_siblings(struct planner *planner, const struct partition *partition)
{
	const struct partition *before = spec_find(&planner->recorded->in_force, partition->name);

	for_each_item(entry, &planner->survey->tree) {
		if (!is_rival(planner, partition, entry))
			continue;
		struct drift *drift =
			planner_drift(planner, partition->cpus,
				      "cgroup /%s also claims %s's CPUs (cpuset.cpus is %s)",
				      entry->name, partition->name, CPUS_TEXT(entry->claimed));

		if (before && cpus_within(partition->cpus, before->cpus))
			continue;
		drift->refusal = must_format("cannot reserve CPUs %s in /%s: cgroup /%s also "
					     "claims them (cpuset.cpus "
					     "is %s). Choose other CPUs, or give that one others.",
					     CPUS_TEXT(partition->cpus), partition->cgroup,
					     entry->name, CPUS_TEXT(entry->claimed));
	}
}

static void plan_nodes(struct planner *planner, const struct partition *partition)
{
	const struct cgroup_entry *entry = entry_of(planner, partition->cgroup);
	const cpus_t *wanted = planner->survey->tree.items[0].mems;

	if (partition->binds_memory) {
		wanted = partition->mems;
		planner_mark_list_planned(planner, partition->cgroup, "mems");
		strings_add(&planner->units_in_use, "%s", cgroup_leaf(partition->cgroup));
	} else if (!entry || cpus_empty(entry->mems) || !home_of(partition->home)->is_made_by_us) {
		return;
	}
	if (entry && cpus_equal(entry->mems, wanted))
		return;
	planner_drift(planner, NULL, "cgroup /%s does not have memory nodes %s", partition->cgroup,
		      CPUS_TEXT(wanted));
	steps_set_group_list(&planner->phases[PHASE_CARVE], partition->cgroup, "mems", wanted);
}

static void plan_carving(struct planner *planner, const struct partition *partition)
{
	struct steps *steps = &planner->phases[PHASE_CARVE];
	const char *cgroup = partition->cgroup;

	if (is_sound(planner, partition))
		return;
	planner_drift(planner, partition->cpus, "cgroup /%s is not %s's partition of CPUs %s",
		      cgroup, partition->name, CPUS_TEXT(partition->cpus));
	check_siblings(planner, partition);
	if (home_of(partition->home)->is_made_by_us) {
		/* systemd would otherwise disable cpuset above it, at its next reload. */
		steps_add(steps, STEP_GUARD_GROUP, cgroup);
		steps_set_group_list(steps, cgroup, EXCLUSIVE, partition->cpus);
		steps_set_group_list(steps, cgroup, "cpus", partition->cpus);
	}
	steps_set_group(steps, cgroup, "cpus.partition", wanted_type(partition));
}

/* Parents come first. A unit that is about to start may have no cgroup yet, nor its slice. */
static void list_ways(const struct planner *planner, struct strings *ways)
{
	for_each_item(entry, &planner->survey->tree)
		if (*entry->name)
			*LIST_ADD(ways) = must_copy(entry->name);
	for_each_item(partition, planner->split) {
		if (!partition_is_nested(partition) || !can_carve(planner, partition))
			continue;
		for (const char *slash = partition->cgroup; (slash = strchr(slash, '/')); slash++)
			strings_add(ways, "%.*s", (int)(slash - partition->cgroup),
				    partition->cgroup);
		if (leads_to(partition->cgroup, partition))
			strings_add(ways, "%s", partition->cgroup);
	}
}

void plan_nested(struct planner *planner)
{
	auto_strings struct strings ways = {0};

	if (planner->survey->hierarchy.version != 2)
		return;
	list_ways(planner, &ways);
	for_each_item(partition, planner->split) {
		if (!partition_is_nested(partition) || !can_carve(planner, partition))
			continue;
		plan_release(planner, partition);
		/* The program's own cgroup must be there before CPUs can be set aside in it. */
		if (!home_of(partition->home)->is_made_by_us)
			plan_taking(planner, PHASE_RELEASE, partition);
	}
	for (size_t i = ways.count; i-- > 0;)
		plan_way_up(planner, ways.items[i]);
	for_each_item(way, &ways)
		plan_way_down(planner, *way);
	for_each_item(partition, planner->split) {
		if (!partition_is_nested(partition) || !can_carve(planner, partition))
			continue;
		if (home_of(partition->home)->is_made_by_us)
			plan_taking(planner, PHASE_CARVE, partition);
		plan_carving(planner, partition);
		plan_nodes(planner, partition);
	}
}
