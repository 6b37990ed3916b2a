/* The steps that narrow other cgroups which claim our CPUs, and that widen them again. */
#include "base/alloc.h"
#include "cpuset/planner.h"

struct neighbour {
	const struct cgroup_entry *entry;
	char *path;
	cpus_t *original;
	cpus_t *now; /* as the steps so far leave it */
};

struct neighbours {
	struct neighbour *items; /* parents before their children */
	size_t count;
};

static void neighbours_free(struct neighbours *neighbours)
{
	for_each_item(neighbour, neighbours) {
		free(neighbour->path);
		hwloc_bitmap_free(neighbour->original);
		hwloc_bitmap_free(neighbour->now);
	}
	free(neighbours->items);
}

static void add_neighbour(const struct planner *planner, const struct cgroup_entry *entry,
			  struct neighbours *neighbours)
{
	auto_free char *path = hierarchy_path(&planner->survey->hierarchy, entry->name, "cpus");
	auto_free char *current = cpus_to_list(entry->claimed);
	auto_cpus cpus_t *contested = cpus_common(entry->claimed, planner->reserved);
	bool overridden = cpus_overlap(contested, planner->ledger->touched);
	const char *original = planner_original(planner, path, current, overridden);

	*LIST_ADD(neighbours) = (struct neighbour){
		.entry = entry,
		.path = TAKE(path),
		.original = cpus_from_list_or_empty(original),
		.now = cpus_copy(entry->claimed),
	};
}

static void find_neighbours(const struct planner *planner, struct neighbours *neighbours)
{
	for_each_item(entry, &planner->survey->tree) {
		/* On v2 the kernel narrows deeper groups by itself, and widens them again. */
		bool matters = entry->top_level || planner->survey->hierarchy.version == 1;

		if (matters && *entry->name && !ledger_owns(planner->ledger, entry->name))
			add_neighbour(planner, entry, neighbours);
	}
}

/* What is left to the nearest group, from this one upwards, that has CPUs beside the avoided. */
static cpus_t *narrowed(const struct neighbours *neighbours, const struct neighbour *neighbour,
			const cpus_t *avoided)
{
	const struct neighbour *nearest = neighbour;

	if (!cpus_overlap(neighbour->original, avoided))
		return cpus_copy(neighbour->original);
	for_each_item(above, neighbours) {
		if (!cgroup_is_within(neighbour->entry->name, above->entry->name))
			continue;
		if (!cpus_within(above->original, avoided))
			nearest = above;
	}
	return cpus_without(nearest->original, avoided);
}

static bool set_cpus(struct planner *planner, enum phase phase, struct neighbour *neighbour,
		     const cpus_t *cpus)
{
	auto_free char *current = cpus_to_list(neighbour->now);
	auto_free char *original = cpus_to_list(neighbour->original);
	auto_free char *wanted = cpus_to_list(cpus);
	struct assignment assignment = {neighbour->path, VALUE_LIST, current, original, wanted};

	hwloc_bitmap_copy(neighbour->now, cpus);
	return planner_set(planner, phase, &assignment) != NULL;
}

static bool may_shrink(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition->machine.shrink_others)
			return true;
	return false;
}

/* The CPUs of our groups that keep their siblings off now. */
static cpus_t *held_by_us(const struct planner *planner)
{
	cpus_t *held = cpus_new();

	for_each_item(entry, &planner->survey->tree)
		if (ledger_owns(planner->ledger, entry->name) && cgroup_is_exclusive(entry))
			cpus_add_all(held, entry->claimed);
	return held;
}

static const char *way_out(const struct planner *planner, const struct cgroup_entry *entry,
			   bool has_others)
{
	auto_cpus cpus_t *exclusive = cgroup_exclusive_cpus(entry);

	if (cpus_overlap(exclusive, planner->reserved))
		return "They are its own partition, so choose other CPUs";
	if (!has_others)
		return "It has no others, so choose other CPUs";
	if (may_shrink(planner->spec))
		return NULL;
	if (planner->spec->file)
		return "Put 'shrink-others = yes' under [machine] to narrow it until teardown";
	return "Use --shrink-others to narrow it until teardown";
}

/* Gives false if the group is in the way, and may not or cannot be narrowed. */
static bool check_top_level(struct planner *planner, const struct neighbour *neighbour,
			    const cpus_t *held)
{
	const struct cgroup_entry *entry = neighbour->entry;
	bool by_exclusive = cpus_overlap(entry->exclusive, planner->reserved);
	const cpus_t *claimed = by_exclusive ? entry->exclusive : entry->claimed;
	const char *file = by_exclusive ? "cpuset.cpus.exclusive" : "cpuset.cpus";
	auto_cpus cpus_t *contested = cpus_common(claimed, planner->reserved);
	auto_cpus cpus_t *left = cpus_without(neighbour->original, planner->reserved);

	if (cpus_empty(contested))
		return true;
	/* Newer kernels let a sibling name a partition's CPUs, and simply keep it off them. */
	if (cpus_within(contested, held) && !may_shrink(planner->spec))
		return false;
	cpus_remove_all(left, held);
	const char *advice = way_out(planner, entry, !cpus_empty(left));
	struct drift *drift = planner_drift(planner, contested,
					    "cgroup /%s overlaps the reserved CPUs (%s is %s)",
					    entry->name, file, CPUS_TEXT(claimed));

	if (!advice)
		return true;
	drift->refusal = must_format(
		"cannot reserve CPUs %s: cgroup /%s also claims them (%s is %s). %s, or %s.",
		CPUS_TEXT(contested), entry->name, file, CPUS_TEXT(claimed), advice,
		planner->spec->file ? "'scope = own'" : "--scope own");
	return false;
}

static void move_one(struct planner *planner, enum phase phase, struct neighbour *neighbour,
		     const cpus_t *cpus)
{
	const struct cgroup_entry *entry = neighbour->entry;
	bool is_in_the_way = cpus_overlap(entry->claimed, planner->reserved);

	if (phase == PHASE_NARROW && !is_in_the_way)
		return;
	if (set_cpus(planner, phase, neighbour, cpus) && !is_in_the_way)
		planner_drift(planner, NULL,
			      "cgroup /%s is narrowed to CPUs %s, and can have others", entry->name,
			      CPUS_TEXT(entry->claimed));
}

/* On v1 a parent must gain CPUs before its children do, and lose them after. */
static void move_all(struct planner *planner, enum phase phase, struct neighbours *neighbours,
		     const cpus_t *avoided)
{
	for_each_item(neighbour, neighbours) {
		auto_cpus cpus_t *cpus = narrowed(neighbours, neighbour, avoided);

		cpus_add_all(cpus, neighbour->now);
		move_one(planner, phase, neighbour, cpus);
	}
	for (size_t i = neighbours->count; i-- > 0;) {
		struct neighbour *neighbour = &neighbours->items[i];
		auto_cpus cpus_t *cpus = narrowed(neighbours, neighbour, avoided);

		move_one(planner, phase, neighbour, cpus);
	}
}

void plan_neighbours(struct planner *planner)
{
	CLEANUP(neighbours_free) struct neighbours neighbours = {0};
	auto_cpus cpus_t *held = held_by_us(planner);
	bool free_to_act = true;

	find_neighbours(planner, &neighbours);
	for_each_item(neighbour, &neighbours) {
		json_object_set_new_nocheck(planner->planned, neighbour->path, json_true());
		if (neighbour->entry->top_level)
			free_to_act &= check_top_level(planner, neighbour, held);
	}
	if (!free_to_act)
		return;
	/* Our groups may still hold CPUs that they are about to leave. */
	auto_cpus cpus_t *in_use = cpus_union(planner->reserved, held);

	move_all(planner, PHASE_NARROW, &neighbours, in_use);
	move_all(planner, PHASE_WIDEN, &neighbours, planner->reserved);
}
