#include "cpuset/undo.h"

#include "base/units.h"
#include "cpuset/attempt.h"
#include "cpuset/demand.h"

static void name_unknown_settings(const struct spec *spec, struct notes *warnings)
{
	auto_notes struct notes unknown = {0};

	if (spec_scope(spec) == ISOLATION_MACHINE)
		notes_add(&unknown, "the affinities of IRQs and of pinned threads");
	for_each_setting(setting) {
		auto_demand struct demand demand = {0};

		demand_of(spec, setting, &demand);
		notes_extend(&unknown, &demand.paths);
	}
	notes_add(&unknown, "whatever else setup changed outside its own cpusets");
	auto_free char *list = notes_join(&unknown, "; ");

	notes_add(warnings,
		  "the journal in " STATE_FOLDER " is gone, so the old values of these cannot be "
		  "known, and they stay as they are until a reboot: %s.",
		  list);
}

/* Left off, with its housekeeping group gone, no CPU of a v1 machine would be balanced. */
static void assume_root_balanced(struct state *state, struct notes *warnings)
{
	auto_free char *path = hierarchy_path(&state->hierarchy, "", "sched_load_balance");

	if (state->hierarchy.version != 1 ||
	    spec_scope(&state->ledger.in_force) != ISOLATION_MACHINE)
		return;
	journal_add(&state->journal, RECORD_SET, path, value_type_name(VALUE_TEXT), "1", "0");
	notes_add(warnings, "%s is set to 1, the kernel's default, as its old value is not known.",
		  path);
}

int undo_verdict(const struct outcome *outcome, struct error *error)
{
	const struct notes *failures = &outcome->failures;

	if (!failures->count)
		return 0;
	return fail(error,
		    "%zu thing%s could not be restored, first of all: %s The journal is kept: run "
		    "'quietcore teardown' again.",
		    failures->count, PLURAL(failures->count), failures->items[0]);
}

int undo_everything(struct state *state, struct outcome *outcome, struct error *error)
{
	auto_assessment struct assessment assessment = {0};
	const struct spec nothing = {0};

	if (state_is_orphaned(state)) {
		name_unknown_settings(&state->ledger.in_force, &outcome->warnings);
		assume_root_balanced(state, &outcome->warnings);
		outcome->incomplete = true;
	}
	assess(state, &nothing, SURVEY_NEEDED, &assessment);
	notes_extend(&outcome->warnings, &assessment.difference.warnings);
	notes_extend(&outcome->kept, &assessment.difference.kept);
	attempt_undo(state, &nothing, &assessment, outcome);
	if (undo_verdict(outcome, error) < 0)
		return -1;
	if (state_withdraw(error) < 0)
		return -1;
	int status = journal_finish(&state->journal, error);

	state_refresh(state);
	return status;
}
