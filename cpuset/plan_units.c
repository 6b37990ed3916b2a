/* The steps for systemd's files: drop-ins that put services into slices, and that hold limits. */
#include "cpuset/planner.h"
#include "cpuset/unit_files.h"
#include "machine/units.h"

void plan_drop_in(struct planner *planner, const char *unit, const char *text)
{
	auto_free char *path = drop_in_path(unit);
	const char *current = survey_value(planner->survey, path);
	struct assignment assignment = {path, VALUE_FILE, current ? current : "", "", text};

	if (planner_set(planner, PHASE_FILES, &assignment))
		planner_drift(planner, NULL, "the drop-in for %s is missing or out of date", unit);
}

static void plan_partition(struct planner *planner, const struct partition *partition)
{
	auto_free char *text = drop_in_for_slice(partition->cgroup);

	notes_add(&planner->units_in_use, "%s", partition->cgroup);
	for_each_item(unit, &partition->units)
		plan_drop_in(planner, *unit, text);
	if (slice_is_ours(partition->cgroup))
		return;
	/* Its owner's own settings would come back with the next daemon-reload. */
	auto_free char *cpus = cpus_to_list(partition->cpus);
	auto_free char *mems = cpus_to_list(partition->mems);
	auto_free char *limits = drop_in_for_limits(partition->cgroup, cpus, mems);

	plan_drop_in(planner, partition->cgroup, limits);
}

/* Gives whether systemd must read its files again because of it. */
static bool plan_leftover(struct planner *planner, const struct claim *claim)
{
	const char *current = survey_value(planner->survey, claim->path);
	auto_free char *unit = unit_of_file(claim->path);
	auto_free char *our_drop_in = drop_in_path(unit);

	if (!current || planner_has_planned(planner, claim->path))
		return false;
	planner_mark_planned(planner, claim->path);
	if (notes_have(&planner->units_in_use, unit) && !same_text(claim->path, our_drop_in))
		return false;
	struct assignment assignment = {claim->path, VALUE_FILE, current, claim->original,
					claim->original};

	/* In a teardown, an earlier step may make systemd write a file that is absent now. */
	if (!planner->spec->count)
		assignment.current = "?";
	if (!planner_set(planner, PHASE_FILES, &assignment))
		return false;
	planner_drift(planner, NULL, "%s is no longer needed", claim->path);
	return !slice_is_ours(unit);
}

void plan_units(struct planner *planner)
{
	struct steps *steps = &planner->phases[PHASE_FILES];
	bool reloads = planner->ledger->owes_reload;

	for_each_item(partition, planner->spec)
		if (partition_is_slice(partition))
			plan_partition(planner, partition);
	reloads |= steps->count > 0;
	for_each_item(claim, &planner->ledger->claims)
		if (claim->type == VALUE_FILE)
			reloads |= plan_leftover(planner, claim);
	if (!reloads)
		return;
	if (!steps->count)
		planner_drift(planner, NULL, "systemd has not read our drop-ins yet");
	steps_add(steps, STEP_RELOAD, NULL);
	/* A reload can start kernel threads. */
	planner->moves_pins |= !cpus_empty(planner->reserved);
}
