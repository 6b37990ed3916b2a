#include "cpuset/converge.h"

#include "base/units.h"
#include "cpuset/apply/apply.h"
#include "cpuset/compact.h"
#include "cpuset/home/home.h"
#include "cpuset/home/members.h"
#include "cpuset/journal/rulings.h"
#include "cpuset/journal/state.h"
#include "cpuset/plan/demand.h"
#include "cpuset/reaper.h"
#include "machine/host.h"
#include "spec/spec.h"

static void record_intent(struct journal *journal, const struct spec *spec,
			  const struct journal_state *recorded)
{
	const struct spec *latest = &recorded->in_force;

	if (recorded->phase != JOURNAL_READY)
		latest = &recorded->unfinished;
	if (!spec->count && recorded->phase != JOURNAL_UNDOING)
		journal_add(journal, RECORD_UNDOING, NULL);
	if (spec->count && !spec_equal(spec, latest))
		records_add_spec(&journal->records, spec);
	for_each_item(saved, &recorded->saved_values)
		if (!saved->journalled)
			saved_value_record(saved, &journal->records);
}

/* Journals the spec and what the survey saw, runs the steps, and sees to what must wait. */
static int attempt_change(struct state *state, const struct spec *spec,
			  struct assessment *assessment, enum aim aim, struct outcome *outcome,
			  struct error *error)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	auto_id_set struct id_set bound_threads = {0};
	struct change change = {
		.hierarchy = &state->hierarchy,
		.journal = &state->journal,
		.recorded = &assessment->survey.recorded,
		.spec = spec,
		.reserved = reserved,
		.began = task_ticks_now(),
		.aim = aim,
		.outcome = outcome,
		.bound_threads = &bound_threads,
		.clear_threads = &assessment->clear_threads,
	};

	record_intent(&state->journal, spec, change.recorded);
	if (assessment->survey.support == SUPPORT_NONE && !change.recorded->is_fenced)
		journal_add(&state->journal, RECORD_FENCED, NULL);
	int status = change_commit(&change, error);

	if (status == 0)
		status = apply_steps(&change, &assessment->difference.steps, error);
	state_refresh(state);
	reapers_start(state, spec, outcome);
	return status;
}

/* The same for steps that only give back. It goes on past failures, which go to the outcome. */
static void attempt_undo(struct state *state, const struct spec *spec,
			 struct assessment *assessment, struct outcome *outcome)
{
	size_t saved_before = assessment->survey.recorded.saved_values.count;
	struct error in_outcome;

	attempt_change(state, spec, assessment, AIM_UNDO, outcome, &in_outcome);
	/* Giving a unit its CPUs back makes systemd write a file, which must go as well. */
	if (assessment->survey.recorded.saved_values.count == saved_before)
		return;
	assess(state, spec, SURVEY_NEEDED, assessment);
	attempt_change(state, spec, assessment, AIM_UNDO, outcome, &in_outcome);
}

static void name_unknown_settings(const struct spec *spec, bool is_gone, struct strings *warnings)
{
	auto_strings struct strings unknown = {0};

	if (spec_scope(spec) == ISOLATION_MACHINE)
		strings_add(&unknown, "the affinities of IRQs and of pinned threads");
	for_each_item(partition, spec) {
		if (partition->rules.count)
			strings_add(&unknown,
				    "the CPUs and priorities of the threads that rules placed");
		if (partition->huge_bytes)
			strings_add(&unknown, "the pools of huge pages");
	}
	for_each_setting(setting) {
		auto_demand struct demand demand = {0};

		demand_of(spec, setting, &demand);
		strings_extend(&unknown, &demand.paths);
	}
	strings_add(&unknown, "whatever else setup changed outside its own cpusets");
	auto_free char *list = strings_join(&unknown, "; ");

	strings_add(warnings,
		    "the journal in " STATE_FOLDER " is %s, so the old values of %s cannot be "
		    "known, and they stay as they are until a reboot: %s.",
		    is_gone ? "gone" : "damaged", is_gone ? "these" : "some of these", list);
}

/* Left off, with its housekeeping group gone, no CPU of a v1 machine would be balanced. */
static void assume_root_balanced(struct state *state, struct strings *warnings)
{
	auto_free char *path = hierarchy_path(&state->hierarchy, "", "sched_load_balance");

	if (state->hierarchy.version != 1 ||
	    spec_scope(&state->recorded.in_force) != ISOLATION_MACHINE ||
	    saved_value_find(&state->recorded, path))
		return;
	journal_add(&state->journal, RECORD_SET, path, value_type_name(VALUE_TEXT), "1", "0");
	strings_add(warnings,
		    "%s is set to 1, the kernel's default, as its old value is not known.", path);
}

static void check_value(const struct saved_value *saved, const cpus_t *online,
			struct strings *failures)
{
	auto_cpus cpus_t *owed = value_to_cpus(saved->type, saved->original);
	struct error error;
	auto_free char *now = value_read(saved->path, saved->type, &error);

	if (!now && !value_is_gone(&error))
		strings_add(failures, "%s If its CPU is offline, bring that online.",
			    error.message);
	if (!now || value_equal(saved->type, now, saved->original, online))
		return;
	/* Offline CPUs have had their warning, and a cpuset with tasks keeps some list. */
	if (owed && (!cpus_within(owed, online) ||
		     (cpus_empty(owed) && !ends_with(saved->path, ".exclusive"))))
		return;
	if (saved->type == VALUE_FILE || saved_value_explains(saved, now, NULL))
		strings_add(failures, "%s still has our value.", saved->path);
}

/* A last look at all that the journal names, so that "restored" is what was seen. */
static void undo_check(const struct state *state, struct outcome *outcome)
{
	auto_cpus cpus_t *online = machine_online_cpus();

	for_each_item(group, &state->recorded.groups)
		if (hierarchy_has(&state->hierarchy, *group) &&
		    home_of(journal_home(&state->recorded, *group))->is_made_by_us)
			strings_add(&outcome->failures, "cgroup /%s is still there.", *group);
	for_each_item(saved, &state->recorded.saved_values)
		if (saved->written.count)
			check_value(saved, online, &outcome->failures);
}

/* Fails, naming the first of them, if the outcome has failures. */
static int undo_verdict(const struct outcome *outcome, struct error *error)
{
	const struct strings *failures = &outcome->failures;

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

	if (outcome->incomplete || state_may_have_leftovers(state)) {
		bool is_gone = !state->journal.records.whole_bytes;

		state_record_leftovers(state);
		name_unknown_settings(&state->recorded.in_force, is_gone, &outcome->warnings);
		assume_root_balanced(state, &outcome->warnings);
		outcome->incomplete = true;
	}
	assess(state, &nothing, SURVEY_NEEDED, &assessment);
	strings_extend(&outcome->warnings, &assessment.difference.warnings);
	strings_extend(&outcome->kept, &assessment.difference.kept);
	attempt_undo(state, &nothing, &assessment, outcome);
	if (!outcome->failures.count)
		undo_check(state, outcome);
	if (undo_verdict(outcome, error) < 0)
		return -1;
	if (state_withdraw(error) < 0)
		return -1;
	int status = journal_finish(&state->journal, error);

	state_refresh(state);
	return status;
}

/* A kernel thread or an IRQ may appear during the first attempt. */
#define MOST_ATTEMPTS 3
#define USE_AFFINITY " Plain affinity still works: give --cpus to run or measure."
#define STILL_BALANCED "The scheduler still balances threads among them: pin each to one CPU."
#define ROOT_STANDS_IN                                                                             \
	"this kernel has no 'isolated' partitions, so 'root' ones stand in. Their CPUs are as "    \
	"exclusive. " STILL_BALANCED
#define OTHERS_ARE_NARROWED                                                                        \
	"this kernel has no 'isolated' partitions, and a 'root' one may unbind its per-CPU "       \
	"workers for good. So the other cgroups and threads are narrowed instead. A new "          \
	"top-level cgroup, or a thread in the root one that asks, can use the reserved CPUs "      \
	"until a repair. " STILL_BALANCED

static int check_host(const struct hierarchy *hierarchy, const struct spec *spec,
		      struct error *error)
{
	auto_pids struct pids residents = {0};

	if (access(hierarchy->mount, W_OK) < 0 && errno == EROFS)
		return fail(
			error,
			"cannot make cpusets: %s is read-only, as in most containers." USE_AFFINITY,
			hierarchy->mount);
	if (spec_scope(spec) == ISOLATION_MACHINE && machine_is_container(hierarchy))
		return fail(error,
			    "machine scope needs the whole machine, and this is a "
			    "container. Run it on the host%s.",
			    spec_own_scope_advice(spec));
	if (hierarchy->version == 2 && hierarchy_is_nested(hierarchy))
		hierarchy_threads(hierarchy, "", &residents);
	if (residents.count)
		return fail(
			error,
			"cannot make cpusets: this container's processes are in its top cgroup, "
			"and cgroup v2 then allows no child groups with cpuset." USE_AFFINITY);
	return 0;
}

static int check_state(const struct state *state, const struct spec *spec, struct error *error)
{
	struct hierarchy absent;

	if (!state->hierarchy.version)
		return hierarchy_find(&absent, error);
	if (state_is_orphaned(state))
		return fail(error, "partitions are up, but their journal in " STATE_FOLDER
				   " is gone. Run 'quietcore teardown' first.");
	return check_host(&state->hierarchy, spec, error);
}

static void describe(const struct state *state, struct convergence *convergence)
{
	const struct difference *difference = &convergence->final.difference;

	steps_describe(&difference->steps, &state->hierarchy, &convergence->steps);
	difference_problems(difference, NULL, &convergence->mended);
	const struct survey *survey = &convergence->final.survey;

	convergence->gathered = survey->scattered.count || survey->threads.changes.count;
}

/* Everything before the first change. */
static int prepare(const struct state *state, const struct spec *spec,
		   struct convergence *convergence, struct error *error)
{
	assess(state, spec, SURVEY_NEEDED, &convergence->final);
	const char *refusal = difference_refusal(&convergence->final.difference);

	if (refusal)
		return fail(error, "%s" UNCHANGED, refusal);
	describe(state, convergence);
	return 0;
}

static bool has_unbalanced_partition(const struct spec *spec)
{
	for_each_item(partition, spec)
		if (partition_is_exclusive(partition) && !partition->balanced)
			return true;
	return false;
}

/* Said once, as the first partition that it concerns comes into being. */
static void warn_of_old_kernel(const struct spec *spec, const struct spec *previous,
			       struct convergence *convergence)
{
	enum partition_support support = convergence->final.survey.support;
	struct strings *warnings = &convergence->outcome.warnings;

	if (support == SUPPORT_ROOT && has_unbalanced_partition(spec) &&
	    !has_unbalanced_partition(previous))
		strings_add(warnings, ROOT_STANDS_IN);
	if (support == SUPPORT_NONE && spec_scope(spec) == ISOLATION_MACHINE &&
	    spec_scope(previous) != ISOLATION_MACHINE)
		strings_add(warnings, OTHERS_ARE_NARROWED);
}

int converge_dry_run(const struct state *state, const struct spec *spec,
		     struct convergence *convergence, struct error *error)
{
	const struct journal_state *recorded = &state->recorded;

	if (check_state(state, spec, error) < 0)
		return fail_append(error, UNCHANGED);
	if (recorded->phase == JOURNAL_SETTING_UP || recorded->phase == JOURNAL_UNDOING)
		return fail(error, "the journal is stale: %s. Run 'quietcore teardown' first.",
			    journal_staleness(recorded));
	if (prepare(state, spec, convergence, error) < 0)
		return -1;
	strings_extend(&convergence->outcome.warnings, &convergence->final.difference.warnings);
	warn_of_old_kernel(spec, &recorded->in_force, convergence);
	return 0;
}

static int finish(struct state *state, const struct spec *spec, const struct assessment *final,
		  struct error *error)
{
	if (compact_journal(&state->journal, spec, &final->survey, &final->difference, error) < 0)
		return -1;
	state_refresh(state);
	return state_publish(state, error);
}

static int refuse_drift(const struct difference *difference, struct error *error)
{
	const char *refusal = difference_refusal(difference);
	auto_strings struct strings problems = {0};

	if (refusal)
		return fail(error, "%s", refusal);
	difference_problems(difference, NULL, &problems);
	auto_free char *text = strings_join(&problems, "; ");

	return fail(error, "the isolation did not take effect: %s.", text);
}

/* A program that keeps starting threads has some on the wrong side at any moment. */
static bool needs_another_attempt(const struct assessment *assessment, int count)
{
	bool is_chasing_threads = count > 0 && assessment->survey.scattered.count > 0;

	for_each_item(step, &assessment->difference.steps) {
		bool is_about_threads = step->kind == STEP_SAVE_PINS || step->kind == STEP_SWEEP ||
					step->kind == STEP_GATHER;

		/* Alone, it is planned until the change is finished. */
		if (step->kind == STEP_APPLY_PINS)
			continue;
		/* These have looked again by themselves, and the placer sees to newer threads. */
		if (step->kind == STEP_FREE_THREADS || step->kind == STEP_PLACE_THREADS)
			continue;
		if (!is_about_threads || !is_chasing_threads)
			return true;
	}
	return false;
}

/*
 * Until a unit has a limit, systemd may switch cpuset off, and its files go with it. An adopted
 * unit may restart at any moment, and its last cgroup holds on to its CPUs for a little longer.
 */
static bool may_succeed_next_time(const struct survey *survey, const struct error *error, int count)
{
	bool may_pass = value_is_gone(error) || error->code == EINVAL;

	return survey->under_systemd && may_pass && count + 1 < MOST_ATTEMPTS;
}

/* Runs the assessment's steps until a fresh one has none. */
static int reach(struct state *state, const struct spec *spec, struct assessment *assessment,
		 struct outcome *outcome, struct error *error)
{
	const struct difference *difference = &assessment->difference;

	for (int count = 0; count < MOST_ATTEMPTS; count++) {
		int status = attempt_change(state, spec, assessment, AIM_CHANGE, outcome, error);

		if (status < 0 && !may_succeed_next_time(&assessment->survey, error, count))
			return -1;
		assess(state, spec, SURVEY_NEEDED, assessment);
		if (difference_refusal(difference))
			break;
		if (status == 0 && !needs_another_attempt(assessment, count))
			return finish(state, spec, assessment, error);
	}
	return refuse_drift(difference, error);
}

int converge_back(struct state *state, struct spec *previous, struct error *error)
{
	auto_assessment struct assessment assessment = {0};
	auto_outcome struct outcome outcome = {0};
	struct error second_error;

	error->bad_input = false;
	if (!previous->count) {
		if (undo_everything(state, &outcome, &second_error) == 0)
			return fail_append(error, " Everything was rolled back.");
		return fail_append(error, " Rolling back failed too: %s", second_error.message);
	}
	homes_refresh(previous, state, &outcome.warnings);
	assess(state, previous, SURVEY_NEEDED, &assessment);
	if (reach(state, previous, &assessment, &outcome, &second_error) == 0)
		return fail_append(error, " The previous spec is back in force.");
	return fail_append(error,
			   " Going back to the previous spec failed too: %s 'quietcore "
			   "teardown' still restores the machine.",
			   second_error.message);
}

int converge_clear_stale(struct state *state, struct strings *warnings, struct error *error)
{
	auto_spec struct spec surviving = {0};
	auto_outcome struct outcome outcome = {0};
	const char *cause = journal_staleness(&state->recorded);

	state_surviving_spec(state, &surviving);
	if (state->recorded.phase == JOURNAL_EMPTY || surviving.count || state_is_orphaned(state))
		return 0;
	strings_add(warnings, "the journal was stale (%s), so the machine was restored first.",
		    cause ? cause : ABANDONED);
	int status = undo_everything(state, &outcome, error);

	strings_extend(warnings, &outcome.warnings);
	for_each_item(kept, &outcome.kept)
		strings_add(warnings, "kept: %s.", *kept);
	return status < 0 ? -1 : 1;
}

static int stay(struct state *state, const struct spec *spec, struct outcome *outcome,
		struct error *error)
{
	reapers_start(state, spec, outcome);
	return state_publish(state, error);
}

/* Leaves out the steps of each partition that no step may mend. False if none may run at all. */
static bool spare_the_refused(const struct spec *spec, struct assessment *assessment)
{
	struct difference *difference = &assessment->difference;

	for_each_item(drift, &difference->drift) {
		if (drift->refusal && drift->is_fatal)
			return false;
		for_each_item(partition, spec)
			if (drift->refusal && cpus_overlap(drift->exposed, partition->cpus))
				steps_spare(&difference->steps, partition->cgroup);
	}
	return true;
}

/* The spec stays in force whatever fails, as there is no better one to go back to. */
static int mend(struct state *state, const struct spec *spec, struct assessment *assessment,
		struct outcome *outcome, struct error *error)
{
	struct error unfinished;
	int status = 0;

	for (int count = 0; count < MOST_ATTEMPTS; count++) {
		status = attempt_change(state, spec, assessment, AIM_REPAIR, outcome, error);
		assess(state, spec, SURVEY_NEEDED, assessment);
		bool may_go_on = spare_the_refused(spec, assessment);

		if (may_go_on && needs_another_attempt(assessment, count)) {
			status = status < 0 ? -1 : refuse_drift(&assessment->difference, error);
			continue;
		}
		status = 0;
		break;
	}
	if (finish(state, spec, assessment, status < 0 ? &unfinished : error) < 0)
		return -1;
	return status;
}

int converge_repair(struct state *state, const struct spec *spec, struct convergence *convergence,
		    struct error *error)
{
	struct assessment *assessment = &convergence->final;
	struct outcome *outcome = &convergence->outcome;
	int status;

	if (check_state(state, spec, error) < 0)
		return fail_append(error, UNCHANGED);
	assess(state, spec, SURVEY_NEEDED, assessment);
	if (!spare_the_refused(spec, assessment))
		return fail(error, "%s" UNCHANGED, difference_refusal(&assessment->difference));
	describe(state, convergence);
	bool is_in_force = spec_equal(spec, &state->recorded.in_force) &&
			   state->recorded.phase == JOURNAL_READY;

	if (is_in_force && !convergence->steps.count)
		status = stay(state, spec, outcome, error);
	else
		status = mend(state, spec, assessment, outcome, error);
	strings_extend(&outcome->warnings, &assessment->difference.warnings);
	if (difference_refusal(&assessment->difference))
		status = refuse_drift(&assessment->difference, error);
	if (status == 0)
		return 0;
	error->bad_input = false;
	return fail_append(error, " The partitions stay up; teardown still works.");
}

int converge(struct state *state, const struct spec *spec, struct convergence *convergence,
	     struct error *error)
{
	struct outcome *outcome = &convergence->outcome;
	auto_spec struct spec previous = {0};

	if (check_state(state, spec, error) < 0)
		return fail_append(error, UNCHANGED);
	if (converge_clear_stale(state, &outcome->warnings, error) < 0)
		return -1;
	if (spec_equal(spec, &state->recorded.in_force) && state->recorded.phase == JOURNAL_READY)
		return converge_repair(state, spec, convergence, error);
	if (prepare(state, spec, convergence, error) < 0)
		return -1;
	spec_copy(&previous, &state->recorded.in_force);
	int status = reach(state, spec, &convergence->final, outcome, error);

	strings_extend(&outcome->warnings, &convergence->final.difference.warnings);
	if (status < 0)
		return converge_back(state, &previous, error);
	warn_of_old_kernel(spec, &previous, convergence);
	return 0;
}

int converge_threads(struct state *state, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	const struct spec *spec = &state->recorded.in_force;
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	struct change change = {
		.hierarchy = &state->hierarchy,
		.journal = &state->journal,
		.recorded = &state->recorded,
		.spec = spec,
		.reserved = reserved,
		.aim = AIM_REPAIR,
		.outcome = &outcome,
	};
	int status = 0;

	for_each_item(partition, spec) {
		bool gathers = partition_is_adopted(partition) && home_of(partition->home)->gathers;

		if (gathers && !partition->dormant && partition_needs_placer(partition) &&
		    hierarchy_has(&state->hierarchy, partition->cgroup))
			status = MIN(status, members_gather(&change, partition, error));
	}
	if (threads_apply(&change, false, error) < 0 || status < 0)
		return -1;
	return rulings_prune(&state->journal, error);
}

static bool removes_a_group(const struct steps *steps)
{
	for_each_item(step, steps)
		if (step->kind == STEP_RELEASE_HOME)
			return true;
	return false;
}

int converge_down(struct state *state, const struct spec *spec, struct outcome *outcome,
		  struct error *error)
{
	auto_assessment struct assessment assessment = {0};

	assess(state, spec, SURVEY_NEEDED, &assessment);
	attempt_undo(state, spec, &assessment, outcome);
	assess(state, spec, SURVEY_NEEDED, &assessment);
	/* Trouble in another partition must not keep this one from going. */
	bool groups_are_gone = !removes_a_group(&assessment.difference.steps);

	if (groups_are_gone && finish(state, spec, &assessment, error) < 0)
		return -1;
	return undo_verdict(outcome, error);
}

void convergence_free(struct convergence *convergence)
{
	outcome_free(&convergence->outcome);
	strings_free(&convergence->steps);
	strings_free(&convergence->mended);
	assessment_free(&convergence->final);
}
