/* The steps for systemd's files: those that each home needs, and those that are left over. */
#include "cpuset/home/home.h"
#include "cpuset/plan/planner.h"
#include "cpuset/write/unit_files.h"
#include "machine/systemd_units.h"

void plan_unit_file(struct planner *planner, const char *path, const char *text)
{
	const char *current = survey_value(planner->survey, path);
	struct assignment assignment = {path, VALUE_FILE, current ? current : "", "",
					.wanted = text};

	if (planner_set(planner, PHASE_FILES, &assignment))
		planner_drift(planner, NULL, "%s is missing or out of date", path);
}

void plan_drop_in(struct planner *planner, const char *unit, const char *text)
{
	auto_free char *path = drop_in_path(unit);

	plan_unit_file(planner, path, text);
}

static void plan_home(struct planner *planner, const struct partition *partition)
{
	const struct home *home = home_of(partition->home);
	auto_unit_files struct unit_files files = {0};

	if (home->is_unit)
		strings_add(&planner->units_in_use, "%s", partition->cgroup);
	if (home->list_files && planner->survey->under_systemd)
		home->list_files(partition, planner->survey->tree.items[0].mems, &files);
	for_each_item(file, &files)
		plan_unit_file(planner, file->path, file->text);
}

/* Gives whether systemd must read its files again because of it. */
static bool plan_leftover(struct planner *planner, const struct saved_value *saved)
{
	const char *current = survey_value(planner->survey, saved->path);
	auto_free char *unit = unit_of_file(saved->path);
	bool is_drop_in = ends_with(saved->path, "/" DROP_IN_NAME) ||
			  ends_with(saved->path, "/" SWAP_DROP_IN_NAME);

	if (!current || planner_has_planned(planner, saved->path))
		return false;
	planner_mark_planned(planner, saved->path);
	if (strings_have(&planner->units_in_use, unit) && !is_drop_in)
		return false;
	struct assignment assignment = {saved->path, VALUE_FILE, current, saved->original,
					.wanted = saved->original};

	/* In a teardown, an earlier step may make systemd write a file that is absent now. */
	assignment.is_forced = !planner->spec->count;
	if (!planner_set(planner, PHASE_FILES, &assignment))
		return false;
	planner_drift(planner, NULL, "%s is no longer needed", saved->path);
	return unit_file_needs_reload(saved->path);
}

static bool has_units(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition->units.count)
			return true;
	return false;
}

void plan_units(struct planner *planner)
{
	struct steps *steps = &planner->phases[PHASE_FILES];
	bool reloads = planner->recorded->owes_reload;

	for_each_item(partition, planner->spec)
		plan_home(planner, partition);
	reloads |= steps->count > 0;
	for_each_item(saved, &planner->recorded->saved_values)
		if (saved->type == VALUE_FILE)
			reloads |= plan_leftover(planner, saved);
	if (!reloads)
		return;
	if (!steps->count)
		planner_drift(planner, NULL, "systemd has not read our drop-ins yet");
	if (has_units(planner->spec) || has_units(&planner->recorded->in_force) ||
	    has_units(&planner->recorded->unfinished))
		steps_add(&planner->phases[PHASE_SETTLE], STEP_HOLD_LIMITS, NULL);
	steps_add(steps, STEP_RELOAD, NULL);
	/* A reload can start kernel threads. */
	planner->moves_pins |= !cpus_empty(planner->reserved);
}
