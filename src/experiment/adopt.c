#include "experiment/adopt.h"

#include "base/alloc.h"
#include "base/interrupt.h"
#include "base/shell.h"
#include "explain/explanation.h"
#include "result/change.h"
#include "result/runs.h"

#include <math.h>

#define DEFAULT_BUDGET_NS (30 * NS_PER_S)
#define PLANNED_ROUNDS 12
#define ROUNDS_PAST_BUDGET 10
#define MOST_ROUNDS 1000
#define SHORTEST_TRIAL_NS (200 * NS_PER_MS)
#define SHORTEST_DEFAULT_TRIAL_NS (500 * NS_PER_MS)
#define LONGEST_TRIAL_NS (5 * NS_PER_S)
/* For the scheduler to spread the threads, and for the kernel to finish the change. */
#define SETTLING_NS (150 * NS_PER_MS)
#define PROBE_POLL_MS 10
/* A sign of work counts if it comes this often, and, in a thread that is always busy, this densely.
 */
#define FEWEST_CALLS_A_SECOND 5
#define LONGEST_CPU_A_CALL_NS (2 * NS_PER_MS)
/* /proc/stat counts no finer. */
#define LEAST_REST_NS (10 * NS_PER_MS)
#define MOST_UNKNOWN_SHARE 0.1
#define MOST_CAUSES 8

static const struct {
	const char *name, *unit;
} work_kinds[WORK_KINDS] = {
	[WORK_SENT] = {"bytes sent", "bytes/s"},
	[WORK_TRANSFERRED] = {"bytes read and written", "bytes/s"},
	[WORK_WAKE_UPS] = {"wake-ups", "1/s"},
	[WORK_CPU] = {"CPU time", "ns/s"},
};

/* CPU time comes last: the same work may well take less of it on a core of its own. */
static enum work_kind telling_work(const struct adopt_job *job)
{
	const struct totals *sum = &job->sum;
	bool is_saturated = 2 * job->saturated_trials >= job->trials;
	enum work_kind kind = 0;

	for (; kind < WORK_CPU; kind++) {
		bool is_steady =
			sum->calls[kind] * (NS_PER_S / FEWEST_CALLS_A_SECOND) >= sum->duration_ns;
		bool is_dense = sum->calls[kind] >= sum->work[WORK_CPU] / LONGEST_CPU_A_CALL_NS;

		if (is_saturated ? is_steady && is_dense : is_steady || kind == WORK_WAKE_UPS)
			break;
	}
	return kind;
}

struct evidence adopt_evidence(const struct adopt_job *job)
{
	enum work_kind work = telling_work(job);

	return (struct evidence){job->rounds,
				 &job->lost,
				 &job->work[work],
				 {job->probed.items, job->probed.count},
				 work < WORK_WAKE_UPS};
}

/* The rounds. */

struct runner {
	struct adopt_job *job;
	const struct display *display;
	struct progress_report report;
	int64_t budget_ns, began_ns, trial_ns;
	int64_t probe_began_ns;
	bool is_isolated, is_repeating, probe_overran;
};

/* Reads the filter's records. False once the rounds cannot go on. */
static bool keep_watching(struct runner *runner, int64_t most_ns)
{
	struct adopt_job *job = runner->job;

	job->watch.pause_ns = MIN(job->watch.pause_ns, MAX(most_ns, 0));
	if (!explain_session_continue(&job->watch) || !process_is_alive(job->oldest))
		job->cut_short = "the program ended or restarted meanwhile";
	return progress_update(&runner->display->progress, &runner->report) && !job->cut_short &&
	       !job->session.broken;
}

static bool watch_for(struct runner *runner, int64_t length_ns)
{
	for (int64_t end_ns = monotonic_ns() + length_ns; monotonic_ns() < end_ns;)
		if (!keep_watching(runner, end_ns - monotonic_ns()))
			return false;
	return true;
}

static bool watch_beside_probe(void *context, const struct progress_report *report)
{
	struct runner *runner = context;

	(void)report;
	runner->probe_overran =
		monotonic_ns() - runner->probe_began_ns > MAX(runner->budget_ns, DEFAULT_BUDGET_NS);
	return keep_watching(runner, 0) && !runner->probe_overran;
}

static int blame_probe(struct runner *runner, struct error *error)
{
	runner->job->probe_failed = true;
	return fail_prepend(error, "%sthe probe ",
			    runner->is_isolated ? "with the program isolated, " : "");
}

/* Adds one value to each of the figures. */
static int run_probe(struct runner *runner, struct error *error)
{
	struct adopt_job *job = runner->job;
	struct progress progress = {watch_beside_probe, runner};
	auto_free char *text = secrets_mask(job->probe);
	struct timed_run run;

	runner->probe_began_ns = monotonic_ns();
	int status = command_timer_time(&job->timer, &(struct batch){.count = 1}, &progress,
					&runner->report, &run, error);

	if (status == 0 && runner->probe_overran) {
		error_set(error, false, 0,
			  "has not ended after %s. Give it less to do, or raise --budget: %.300s",
			  DURATION_TEXT(monotonic_ns() - runner->probe_began_ns), text);
		return blame_probe(runner, error);
	}
	if (status <= 0)
		return status;
	if (run.status) {
		auto_free char *how = child_describe_end(run.status);

		error_set(error, false, 0, "%s: %.300s", how, text);
		return blame_probe(runner, error);
	}
	if (!job->has_metric) {
		*LIST_ADD(&job->figures.items->values) = (double)run.wall_ns;
		return 1;
	}
	auto_free char *output = command_timer_take_output(&job->timer, error);

	if (!output || figures_read(&job->figures, &job->metric, output, false, error) < 0)
		return blame_probe(runner, error);
	return 1;
}

/* A quick one runs again and again, and its figures are the means. */
static int probe_for(struct runner *runner, enum trial_side side, struct error *error)
{
	struct adopt_job *job = runner->job;
	int64_t end_ns = monotonic_ns() + runner->trial_ns;
	int status;

	for_each_item(figure, &job->figures)
		figure->values.count = 0;
	do
		status = run_probe(runner, error);
	while (status > 0 && monotonic_ns() < end_ns);
	for (size_t i = 0; status > 0 && i < job->figures.count; i++) {
		const struct values *values = &job->figures.items[i].values;
		double sum = 0;

		for_each_item(value, values)
			sum += *value;
		*LIST_ADD(&job->probed.items[i].sides[side]) = sum / (double)values->count;
	}
	return status;
}

/* No stall at all counts as one at the threshold, as 0 has no ratio to anything. */
static void record(struct adopt_job *job, enum trial_side side, const struct totals *totals)
{
	double seconds = (double)totals->duration_ns / NS_PER_S;

	*LIST_ADD(&job->lost.sides[side]) =
		fmax((double)totals->lost_ns / seconds, (double)MAX(job->threshold_ns, 1));
	*LIST_ADD(&job->rest.sides[side]) = fmax((double)totals->rest_ns / seconds, LEAST_REST_NS);
	for (enum work_kind kind = 0; kind < WORK_KINDS; kind++) {
		*LIST_ADD(&job->work[kind].sides[side]) =
			fmax((double)totals->work[kind] / seconds, 1);
		job->sum.work[kind] += totals->work[kind];
		job->sum.calls[kind] += totals->calls[kind];
	}
	job->sum.duration_ns += totals->duration_ns;
	job->sum.unknown_ns += totals->unknown_ns;
	job->sum.rest_ns = count_sum(job->sum.rest_ns, totals->rest_ns);
	job->saturated_trials += totals->is_saturated;
	job->trials++;
	job->rounds = job->trials / TRIAL_SIDES;
}

/* So that the planned rounds fit the budget, whatever the switching takes on this machine. */
static int64_t length_of_trials(const struct runner *runner)
{
	const struct adopt_job *job = runner->job;
	struct evidence evidence = adopt_evidence(job);
	int64_t spent_ns = monotonic_ns() - runner->began_ns;
	int64_t rounds = (int64_t)job->rounds;
	int64_t between_ns =
		rounds ? (spent_ns - job->sum.duration_ns) / rounds : TRIAL_SIDES * SETTLING_NS;
	int64_t round_ns = (runner->budget_ns - spent_ns) / MAX(PLANNED_ROUNDS - rounds, 1);
	int64_t shortest_ns = job->budget_ns ? SHORTEST_TRIAL_NS : SHORTEST_DEFAULT_TRIAL_NS;

	/* Harm is to be confirmed with as little more of it as can be. */
	if (rounds > 1 && evidence_suggests_harm(&evidence))
		return SHORTEST_TRIAL_NS;
	if (runner->is_repeating)
		return MIN(job->sum.duration_ns / (int64_t)job->trials, LONGEST_TRIAL_NS);
	return MIN(MAX((round_ns - between_ns) / TRIAL_SIDES, shortest_ns), LONGEST_TRIAL_NS);
}

static int switch_to(struct runner *runner, enum trial_side side, struct error *error)
{
	struct adopt_job *job = runner->job;
	bool is_isolated = side == SIDE_ISOLATED;

	if (is_isolated == runner->is_isolated)
		return 1;
	if (!job->is_control && adoption_switch(&job->session, is_isolated, error) < 0)
		return process_is_alive(job->oldest) ? -1 : keep_watching(runner, 0);
	runner->is_isolated = is_isolated;
	return watch_for(runner, SETTLING_NS);
}

static void tell_of_round(const struct runner *runner)
{
	const struct adopt_job *job = runner->job;
	auto_free char *text =
		must_format("round %zu: it lost %s a second free, and %s %s.", job->rounds,
			    DURATION_TEXT(job->lost.sides[SIDE_FREE].items[job->rounds - 1]),
			    DURATION_TEXT(job->lost.sides[SIDE_ISOLATED].items[job->rounds - 1]),
			    job->is_control ? "free again" : "isolated");

	runner->display->announce(runner->display->progress.context, text);
}

static int run_trial(void *context, struct trial_turn turn, double *figure, struct error *error)
{
	struct runner *runner = context;
	struct adopt_job *job = runner->job;
	enum trial_side side = (enum trial_side)turn.side;
	struct totals totals;

	runner->report.label = side == SIDE_ISOLATED && !job->is_control ? "isolated" : "free";
	runner->report.fraction = turn.fraction;
	if (job->trials % TRIAL_SIDES == 0)
		runner->trial_ns = length_of_trials(runner);
	int status = switch_to(runner, side, error);

	if (status <= 0)
		return status;
	totals_begin(&job->watch, &totals);
	status = job->probe ? probe_for(runner, side, error) : watch_for(runner, runner->trial_ns);
	if (status <= 0)
		return status;
	totals_end(&job->watch, &totals, &job->causes[side]);
	record(job, side, &totals);
	*figure = job->lost.sides[side].items[turn.round];
	if (job->trials % TRIAL_SIDES == 0)
		tell_of_round(runner);
	return 1;
}

static bool must_stop(void *context)
{
	const struct runner *runner = context;
	struct adopt_job *job = runner->job;
	struct evidence evidence = adopt_evidence(job);

	job->stopped_early = evidence_shows_harm(&evidence);
	return job->stopped_early ||
	       (job->budget_ns && monotonic_ns() - runner->began_ns >= 2 * job->budget_ns);
}

/* One run, untimed, shows that it works and what it prints, before anything is changed. */
static int try_probe(struct runner *runner, struct error *error)
{
	struct adopt_job *job = runner->job;

	runner->report.label = "trying the probe";
	if (!job->has_metric)
		*LIST_ADD(&job->figures) = (struct figure){must_copy("run time"), .is_timed = true};
	int status = run_probe(runner, error);

	while (job->probed.count < job->figures.count)
		(void)LIST_ADD(&job->probed);
	return status < 0 ? fail_append(error, "%s" UNCHANGED,
					ends_with(error->message, ".") ? "" : ".")
			  : status;
}

static int run_rounds(struct runner *runner, struct error *error)
{
	struct adopt_job *job = runner->job;
	int status = job->probe ? try_probe(runner, error) : 1;
	struct evidence evidence = adopt_evidence(job);
	size_t fewest = evidence_fewest_rounds(&evidence);
	struct alternation alternation = {
		.sides = TRIAL_SIDES,
		.trial = run_trial,
		.context = runner,
		.seed = (uint64_t)monotonic_ns(),
		.most_rounds = MOST_ROUNDS,
		.budget_ns = runner->budget_ns,
		.rounds_past_budget = job->budget_ns ? fewest : MAX(fewest, ROUNDS_PAST_BUDGET),
		.must_stop = must_stop,
	};
	auto_rounds struct rounds rounds = {0};

	if (status <= 0)
		return status;
	runner->began_ns = monotonic_ns();
	status = alternation_run(&alternation, &rounds, error);
	evidence = adopt_evidence(job);
	if (status == 0 && !job->budget_ns && !rounds.interrupted &&
	    evidence_wants_more(&evidence)) {
		runner->display->announce(runner->display->progress.context,
					  "that is not clear yet, so as many rounds again follow.");
		runner->is_repeating = true;
		alternation.first_round = alternation.most_rounds = job->rounds;
		alternation.seed = (uint64_t)monotonic_ns();
		alternation.budget_ns = 0;
		rounds_free(&rounds);
		status = alternation_run(&alternation, &rounds, error);
	}
	return status;
}

/* In a session. */

static void find_oldest(struct adopt_job *job)
{
	auto_pids struct pids tids = {0};
	struct task task;

	target_threads(&job->watch.target, &tids);
	for_each_item(tid, &tids) {
		pid_t process = task_process(*tid);

		if (task_read(process, &task) && (!job->oldest.tid || task.born < job->oldest.born))
			job->oldest = (struct task_id){process, task.born};
	}
}

static int find_target(struct adopt_job *job, struct error *error)
{
	const struct adopt_request *program = &job->program;
	struct target *target = &job->watch.target;

	if (program->unit)
		return target_find_unit(target, program->unit, error);
	if (program->container)
		return target_find_container(target, program->container, error);
	if (program->vm && !program->threads)
		return target_find_vm(target, program->vm, error);
	if (program->vm)
		return fail_input(error,
				  "--threads: only the vCPUs of a virtual machine can be tried.");
	return target_add_process(target, program->pid, error);
}

static int prepare(void *context, struct error *error)
{
	struct adopt_job *job = context;

	job->watch.use = FOR_TOTALS;
	job->watch.duration_ns = INT64_MAX;
	job->watch.threshold_ns = job->threshold_ns;
	if (!job->is_control && adoption_plan(&job->session, &job->program, error) < 0)
		return -1;
	if (job->program.threads &&
	    words_parse(job->program.threads, &job->watch.patterns, error) < 0)
		return fail_prepend(error, "--threads: ");
	if (find_target(job, error) < 0)
		return -1;
	find_oldest(job);
	return 0;
}

static void announce_plan(const struct runner *runner)
{
	const struct adopt_job *job = runner->job;
	const struct partition *partition = job->session.worker;
	auto_free char *time = must_format(
		"%s (%s)", DURATION_TEXT(runner->budget_ns),
		job->budget_ns ? "up to twice that, if an answer takes more rounds than fit"
			       : "at least 10 rounds, and twice as many if those leave doubt");
	auto_free char *text = NULL;

	if (job->is_control)
		text = must_format("watching %s in shuffled rounds for %s, with both sides free. "
				   "Nothing will be changed.",
				   job->watch.target.name, time);
	else
		text = must_format(
			"%s will have CPU%s %s to itself, on and off in shuffled rounds, for %s. "
			"Meanwhile everything else loses %s.%s It stops early if that plainly does "
			"harm, or at Ctrl-C. %s",
			job->watch.target.name, PLURAL(cpus_count(partition->cpus)),
			CPUS_TEXT(partition->cpus), time,
			cpus_count(partition->cpus) > 1 ? "them" : "it",
			cpus_count(job->session.topology.memory_nodes) > 1
				? " Its pages move to that NUMA node, and stay there."
				: "",
			job->keeps ? "The partition stays only if it helps."
				   : "Then the machine is put back.");
	runner->display->announce(runner->display->progress.context, text);
}

static int keep_if_it_helps(struct adopt_job *job, struct error *error)
{
	struct evidence evidence = adopt_evidence(job);

	if (!job->keeps || job->cut_short || job->session.broken || interrupted() ||
	    evidence_judge(&evidence).outcome != OUTCOME_HELPS)
		return 0;
	job->is_kept = adoption_keep(&job->session, error) == 0;
	return job->is_kept ? 0 : -1;
}

static int watch_rounds(struct runner *runner, struct error *error)
{
	struct adopt_job *job = runner->job;

	if (explain_session_begin(&job->watch, error) < 0)
		return -1;
	int status = explanation_check(&job->watch, error);

	if (status == 0)
		status = run_rounds(runner, error);
	if ((double)job->sum.unknown_ns > MOST_UNKNOWN_SHARE * (double)job->sum.duration_ns)
		job->cut_short = "too many of the program's events were lost";
	if (status == 0)
		status = keep_if_it_helps(job, error);
	/* Naming the causes takes a while, which the program is not to spend in harm's way. */
	if (runner->is_isolated && !job->is_kept && !job->is_control)
		adoption_switch(&job->session, false, &(struct error){0});
	explain_session_end(&job->watch);
	return status;
}

static int perform(void *context, const struct display *display, struct error *error)
{
	struct adopt_job *job = context;
	struct runner runner = {job, display, .budget_ns = job->budget_ns ?: DEFAULT_BUDGET_NS};
	const char *commands[] = {job->probe, NULL};
	int status = 0;

	announce_plan(&runner);
	if (job->probe)
		status = command_timer_start(&job->timer, commands, &(struct binding){0},
					     &job->identity, error);
	job->timer.keeps_all_output = job->has_metric;
	job->timer.progress_ms = PROBE_POLL_MS;
	if (status == 0)
		status = watch_rounds(&runner, error);
	if (job->probe)
		command_timer_stop(&job->timer);
	return status;
}

/* The result. */

static json_t *median_json(const struct adopt_job *job, const struct values *values)
{
	auto_free double *copy = must_alloc(job->rounds + 1, sizeof(*copy));

	for (size_t round = 0; round < job->rounds; round++)
		copy[round] = values->items[round];
	return json_amount(median(copy, job->rounds));
}

static json_t *gauge_json(const struct adopt_job *job, const struct gauge *gauge, const char *name,
			  const char *unit)
{
	struct evidence evidence = adopt_evidence(job);
	json_t *object = json_object();

	json_put(object, "name", json_text(name));
	json_put(object, "unit", json_text(unit));
	json_put(object, "free", median_json(job, &gauge->sides[SIDE_FREE]));
	json_put(object, "isolated", median_json(job, &gauge->sides[SIDE_ISOLATED]));
	json_put(object, "ratio", paired_ratio_json(evidence_ratio(&evidence, gauge), job->rounds));
	return object;
}

static void put_figures(json_t *result, const struct adopt_job *job)
{
	enum work_kind work = telling_work(job);
	json_t *lost = gauge_json(job, &job->lost, "time lost", "ns/s");
	json_t *rest = gauge_json(job, &job->rest, "others' CPU time", "ns/s");
	json_t *probe = json_array();

	json_object_set(result, "ratio", json_object_get(lost, "ratio"));
	json_put(result, "lost", lost);
	json_put(result, "throughput",
		 gauge_json(job, &job->work[work], work_kinds[work].name, work_kinds[work].unit));
	json_put(rest, "lost",
		 json_amount(json_get_number(rest, "free") - json_get_number(rest, "isolated")));
	json_put(result, "rest_of_machine", rest);
	if (job->sum.rest_ns == UNAVAILABLE)
		json_put(result, "rest_of_machine", json_null());
	for (size_t i = 0; i < job->probed.count; i++)
		json_push(probe, gauge_json(job, &job->probed.items[i], job->figures.items[i].name,
					    job->figures.items[i].is_timed ? "ns" : NULL));
	json_put(result, "probe", probe);
}

static void add_side(json_t *result, struct adopt_job *job, enum trial_side side)
{
	const char *isolated = job->is_control ? "free again" : "isolated";
	json_t *series = result_add_runs(result, side == SIDE_FREE ? "free" : isolated,
					 job->lost.sides[side].items, job->rounds);

	json_put(series, "causes",
		 job->watch.obstacle
			 ? json_null()
			 : causes_json(&job->causes[side], &job->watch.threads.accounting.culprits,
				       MOST_CAUSES));
}

static void put_outcome(json_t *result, const struct adopt_job *job)
{
	static const char *const outcomes[] = {[OUTCOME_UNCLEAR] = "unclear",
					       [OUTCOME_HELPS] = "helps",
					       [OUTCOME_HARMS] = "harms"};
	struct evidence evidence = adopt_evidence(job);
	struct judgement judgement = evidence_judge(&evidence);
	auto_strings struct strings lines = {0};

	if (job->cut_short)
		result_invalidate(result, job->cut_short);
	if (!result_is_valid(result))
		judgement = (struct judgement){OUTCOME_UNCLEAR, "the run is invalid"};
	bool helps = judgement.outcome == OUTCOME_HELPS && !job->is_control;

	if (helps)
		adoption_spec_lines(&job->session, &lines);
	json_put(result, "outcome", json_string(outcomes[judgement.outcome]));
	json_put(result, "reason", json_string(judgement.reason));
	json_put(result, "rounds", json_count((int64_t)job->rounds));
	json_put(result, "rounds_needed", json_count((int64_t)evidence_fewest_rounds(&evidence)));
	json_put(result, "stopped_early", json_boolean(job->stopped_early));
	json_put(result, "kept", json_boolean(job->is_kept));
	json_put(result, "command", json_text(helps && !job->is_kept ? job->command : NULL));
	json_put(result, "spec_lines", json_notes(&lines));
}

static json_t *make_result(void *context)
{
	struct adopt_job *job = context;
	const struct partition *partition = job->session.worker;
	json_t *result = must(result_new("adopt-trial"));

	if (job->watch.obstacle)
		strings_add(&job->session.notes,
			    "the time lost is only that spent waiting for a CPU, as /proc has it, "
			    "because %s",
			    job->watch.obstacle);
	result_put_setting(result, "budget_ns", json_count(job->budget_ns ?: UNAVAILABLE));
	result_put_setting(result, "threshold_ns", json_count(job->threshold_ns));
	result_put_setting(result, "threads", json_text(job->program.threads));
	result_put_setting(result, "probe", json_text(job->probe));
	result_put_setting(result, "metric", json_text(job->metric_text));
	result_put_setting(result, "control", json_boolean(job->is_control));
	result_put_setting(result, "keep", json_boolean(job->keeps));
	result_describe_watch(result, &job->watch);
	json_object_del(result, "quotas");
	if (partition)
		result_describe_session(result, &job->session, ISOLATION_MACHINE, partition->cpus,
					NULL);
	else
		result_add_notes(result, &job->session.notes);
	put_outcome(result, job);
	put_figures(result, job);
	for (enum trial_side side = 0; side < TRIAL_SIDES; side++)
		add_side(result, job, side);
	return result;
}

const struct work adopt_work = {prepare, perform, make_result};

void adopt_job_free(struct adopt_job *job)
{
	session_free(&job->session);
	explain_session_free(&job->watch);
	if (job->has_metric)
		regfree(&job->metric);
	figures_free(&job->figures);
	gauge_free(&job->lost);
	gauge_free(&job->rest);
	for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
		gauge_free(&job->work[kind]);
	for_each_item(gauge, &job->probed)
		gauge_free(gauge);
	free(job->probed.items);
	for (enum trial_side side = 0; side < TRIAL_SIDES; side++)
		tallies_free(&job->causes[side]);
}
