#include "experiment/placement.h"

#include "base/alloc.h"
#include "base/units.h"
#include "result/verdict/verdict.h"
#include "session/cpu_choice.h"

#define MOST_CPUS_BY_DEFAULT 4
#define LOAD_THREADS_PER_CPU 2
/* One run of the built-in load takes at most about this long on its CPUs. */
#define LOAD_RUN_NS (400 * NS_PER_MS)
#define SHORTEST_LOAD_RUN_NS (100 * NS_PER_MS)
#define FEWEST_RUNS_A_TURN 3
#define USUAL_UNIT_NS (450 * NS_PER_US)
#define CALIBRATION_STEPS 2000000

cpus_t *placement_choose_cpus(const struct topology *topology, const cpus_t *cpus, int count)
{
	cpus_t *chosen = cpus_new();
	int highest = hwloc_bitmap_last(cpus);

	while (cpus_count(chosen) < MIN(count, cpus_count(cpus))) {
		int best = -1, best_merit = -1;

		for_each_cpu(cpu, cpus) {
			bool fresh_core = !hwloc_bitmap_intersects(
				topology_core_of(topology, cpu)->cpus, chosen);
			int merit = 2 * fresh_core +
				    (topology_kinship(topology, highest, cpu) != KIN_OTHER_NODE);

			if (!cpus_has(chosen, cpu) && merit >= best_merit) {
				best = cpu;
				best_merit = merit;
			}
		}
		/* A sibling would only blur the difference between the scenarios. */
		if (best_merit < 2 && cpus_count(chosen) >= 2)
			break;
		cpus_add(chosen, best);
	}
	return chosen;
}

static int count_load_cpus(const struct placement_job *job, const struct layout *layout)
{
	if (job->all)
		return MAX(cpus_count(job->all) - 1, 1);
	if (job->session.flags.load_cpus)
		return MAX(cpus_count(layout->load), 1);
	return MOST_CPUS_BY_DEFAULT - 1;
}

static int choose_among_housekeeping(struct placement_job *job, const cpus_t *housekeeping,
				     struct error *error)
{
	struct session *session = &job->session;

	if (!job->all) {
		job->all = placement_choose_cpus(&session->topology, housekeeping,
						 cpus_count(job->isolated_load) + 1);
		strings_add(&session->notes,
			    FOR_THE_RECORD "the partitions are up, so the other "
					   "scenarios ran on housekeeping's CPUs.");
	}
	if (cpus_count(job->all) >= 2 && cpus_within(job->all, housekeeping))
		return 0;
	return fail_input(error,
			  "too few CPUs: while the partitions are up, the other scenarios need two "
			  "of housekeeping's (%s). Tear down, and give --isolate machine instead.",
			  CPUS_TEXT(housekeeping));
}

/* The other scenarios use the isolated one's very CPUs, unless a partition keeps them out. */
static int choose_by_layout(struct placement_job *job, struct error *error)
{
	struct session *session = &job->session;
	auto_layout struct layout layout = {0};
	bool are_reserved = !session->isolate && session_isolation(session) == ISOLATION_MACHINE;

	if (session_layout(session, &layout, error) < 0)
		return -1;
	auto_cpus cpus_t *unused = session->worker ? session_choose_free_cpus(session, NULL)
						   : cpus_copy(layout.worker);

	job->isolated_worker = cpus_only(hwloc_bitmap_last(unused));
	job->isolated_load = placement_choose_cpus(&session->topology, layout.load,
						   count_load_cpus(job, &layout));
	if (are_reserved)
		return choose_among_housekeeping(job, layout.housekeeping, error);
	if (job->all)
		return 0;
	job->all = cpus_union(job->isolated_worker, job->isolated_load);
	job->worker = cpus_copy(job->isolated_worker);
	return 0;
}

static int choose_cpus(struct placement_job *job, struct error *error)
{
	struct session *session = &job->session;
	const struct topology *topology = &session->topology;
	bool has_layout = session_is_partitioned(session) || flags_place_worker(&session->flags) ||
			  session->flags.load_cpus;

	if (session_named_cpus(session, &job->all, error) < 0)
		return -1;
	if (has_layout && choose_by_layout(job, error) < 0)
		return -1;
	if (!job->all)
		job->all = placement_choose_cpus(topology, topology->allowed, MOST_CPUS_BY_DEFAULT);
	if (cpus_count(job->all) < 2)
		return fail_input(error, "too few CPUs: it needs two, and has only CPU %s.",
				  CPUS_TEXT(job->all));
	if (!job->worker)
		job->worker = cpus_only(hwloc_bitmap_last(job->all));
	job->others = cpus_without(job->all, job->worker);
	return 0;
}

static void scenarios_on_cpus(struct scenario *scenarios, const cpus_t *all, const cpus_t *worker,
			      const cpus_t *others)
{
	const struct {
		const char *name;
		enum isolation isolation;
		const cpus_t *worker, *load;
	} rows[SCENARIO_KINDS] = {
		[SCENARIO_FREE] = {"free", ISOLATION_NONE, all, all},
		[SCENARIO_SHARED] = {"shared", ISOLATION_AFFINITY, worker, all},
		[SCENARIO_EXCLUSIVE] = {"exclusive", ISOLATION_AFFINITY, worker, others},
		[SCENARIO_ISOLATED] = {"isolated", ISOLATION_NONE, NULL, NULL},
	};

	for (size_t i = 0; i < SCENARIO_KINDS; i++) {
		scenarios[i].name = rows[i].name;
		scenarios[i].isolation = rows[i].isolation;
		scenarios[i].worker_binding.cpus = rows[i].worker;
		scenarios[i].load_binding.cpus = rows[i].load;
	}
}

static int prepare(void *context, struct error *error)
{
	struct placement_job *job = context;
	struct session *session = &job->session;
	struct placement_plan *plan = &job->plan;

	session->sharing = SHARE_FREE_CPUS;
	session->uses_load = true;
	session->flags.load_cores = MOST_CPUS_BY_DEFAULT - 1;
	if (session_choose_partition(session, error) < 0)
		return -1;
	if (choose_cpus(job, error) < 0)
		return -1;
	job->programs.topology = &session->topology;
	job->programs.mode = &mode_work;
	job->programs.settings = (struct loop_settings){
		.duration_ns = job->duration_ns / plan->rounds,
		.most_samples = (job->samples + plan->rounds - 1) / plan->rounds,
		.work_steps = DEFAULT_WORK_STEPS,
	};
	plan->with_isolated = session_is_partitioned(session);
	job->scenarios = must_alloc(SCENARIO_KINDS, sizeof(*job->scenarios));
	scenarios_on_cpus(job->scenarios, job->all, job->worker, job->others);
	if (!plan->with_isolated)
		return 0;
	struct scenario *isolated = &job->scenarios[SCENARIO_ISOLATED];

	isolated->worker_binding.cpus = job->isolated_worker;
	isolated->load_binding.cpus = job->isolated_load;
	if (session->isolate && session_isolation(session) == ISOLATION_MACHINE) {
		plan->partition_disturbs = true;
		isolate_unlock(session);
	}
	if (session_bind(session, session->worker, &isolated->worker_binding, error) < 0)
		return -1;
	return session_bind(session, session->load, &isolated->load_binding, error);
}

/* Rounds in which some of the scenarios alternate. */
struct phase {
	enum scenario_kind first_kind;
	size_t kinds;
	size_t first_round, rounds;
	trial_function *trial;
	void *context;
};

static int take_turn_of_phase(void *context, struct trial_turn turn, double *figure,
			      struct error *error)
{
	const struct phase *phase = context;

	turn.side += phase->first_kind;
	return phase->trial(phase->context, turn, figure, error);
}

static int run_phase(struct phase phase, struct error *error)
{
	auto_rounds struct rounds rounds = {0};
	/* There are too few rounds for a shuffle to even out. */
	struct alternation alternation = {
		.sides = phase.kinds,
		.trial = take_turn_of_phase,
		.context = &phase,
		.rotates = true,
		.first_round = phase.first_round,
		.most_rounds = phase.rounds,
	};

	if (alternation_run(&alternation, &rounds, error) < 0)
		return -1;
	return !rounds.interrupted;
}

static size_t kinds_in(const struct placement_plan *plan)
{
	return plan->with_isolated ? SCENARIO_KINDS : SCENARIO_ISOLATED;
}

int placement_alternate(const struct placement_plan *plan, trial_function *trial, void *context,
			struct error *error)
{
	size_t rounds = (size_t)plan->rounds;
	size_t early = (rounds + 1) / 2;
	/* In the middle, a steady drift of the machine cancels. */
	const struct phase phases[] = {
		{SCENARIO_FREE, SCENARIO_ISOLATED, 0, early, trial, context},
		{SCENARIO_ISOLATED, 1, 0, rounds, trial, context},
		{SCENARIO_FREE, SCENARIO_ISOLATED, early, rounds - early, trial, context},
	};
	struct phase whole = {SCENARIO_FREE, kinds_in(plan), 0, rounds, trial, context};
	int status = 1;

	if (!plan->partition_disturbs)
		return run_phase(whole, error);
	for (size_t i = 0; i < COUNT_OF(phases) && status > 0; i++)
		status = run_phase(phases[i], error);
	return status;
}

static int set_partition_for(struct placement_job *job, size_t kind, struct error *error)
{
	bool is_wanted = kind == SCENARIO_ISOLATED;

	if (!job->plan.partition_disturbs || job->is_up == is_wanted)
		return 0;
	job->is_up = is_wanted;
	if (is_wanted)
		return session_set_up(&job->session, error);
	return session_tear_down(&job->session, error);
}

static int take_turn(void *context, struct trial_turn turn, double *figure, struct error *error)
{
	struct placement_job *job = context;
	const struct placement_plan *plan = &job->plan;
	struct scenario *scenario = &job->scenarios[turn.side];
	auto_free char *label = must_format("%s, round %zu of %" PRId64, scenario->name,
					    turn.round + 1, plan->rounds);
	double share = 1 / ((double)kinds_in(plan) * (double)plan->rounds);
	struct progress_part part = {job->progress, label, (double)job->turns_taken * share, share};
	int status = set_partition_for(job, turn.side, error);

	if (status == 0)
		status = scenario_take_turn(scenario, &job->programs, part, &job->session.notes,
					    error);
	if (status < 0)
		return fail_prepend(error, "in scenario %s, ", scenario->name);
	job->turns_taken++;
	*figure = (double)series_totals(&scenario->latest).max;
	return status;
}

/* The same work in every scenario, sized so that several runs finish in each round. */
static int size_load(struct placement_job *job, struct error *error)
{
	const struct placement_plan *plan = &job->plan;
	int64_t turn_ns = MIN(job->duration_ns, job->samples * USUAL_UNIT_NS) / plan->rounds;
	/* The length of a user's worker is not known, so its load keeps to the shortest runs. */
	int64_t run_ns =
		job->programs.worker_command ? 0 : MIN(turn_ns / FEWEST_RUNS_A_TURN, LOAD_RUN_NS);
	int64_t fastest = INT64_MAX;
	double pi;

	for (int attempt = 0; attempt < 3; attempt++) {
		int64_t began = monotonic_ns();

		if (pi_compute(CALIBRATION_STEPS, 1, &pi, error) < 0)
			return -1;
		int64_t took = monotonic_ns() - began;

		fastest = MIN(fastest, took);
	}
	job->programs.load_threads = LOAD_THREADS_PER_CPU * cpus_count(job->all);
	job->programs.load_iterations = MAX(run_ns, SHORTEST_LOAD_RUN_NS) * CALIBRATION_STEPS /
					MAX(fastest, 1) * cpus_count(job->others);
	return 0;
}

static int perform(void *context, const struct display *display, struct error *error)
{
	struct placement_job *job = context;
	auto_cpus cpus_t *workers = cpus_union(job->worker, job->isolated_worker ?: job->worker);

	job->progress = &display->progress;
	if (!job->programs.load_command && size_load(job, error) < 0)
		return -1;
	if (!job->plan.partition_disturbs && session_set_up(&job->session, error) < 0)
		return -1;
	session_avoid_cpus(&job->session, workers);
	return placement_alternate(&job->plan, take_turn, job, error);
}

static json_t *make_result(void *context)
{
	struct placement_job *job = context;
	struct scenario *scenarios = job->scenarios, *isolated = &scenarios[SCENARIO_ISOLATED];
	json_t *result = result_new("placement");
	bool built_in = !job->programs.worker_command;

	isolated->isolation = session_isolation(&job->session);
	for (const struct scenario *scenario = scenarios; scenario <= isolated; scenario++) {
		if (!scenario->rounds)
			continue;
		result_add_scenario(result, scenario);
		if (scenario->load.cpu_ns < scenario->load.wall_ns / 10)
			strings_add(
				&job->session.notes,
				"the load was nearly idle in %s, so that scenario shows little. "
				"Check that it does what you meant.",
				scenario->name);
	}
	result_put_setting(result, "cpus", json_cpus(job->all));
	result_put_setting(result, "rounds", json_count(job->plan.rounds));
	result_put_setting(result, "samples", json_count(built_in ? job->samples : UNAVAILABLE));
	result_put_setting(result, "duration_ns",
			   json_count(built_in ? job->duration_ns : UNAVAILABLE));
	result_put_programs(result, &job->programs);
	json_t *change = placement_change(result);

	if (change)
		json_put(result, "changes", json_pack("[o]", change));
	result_describe_session(result, &job->session,
				isolated->rounds ? isolated->isolation : ISOLATION_AFFINITY,
				isolated->rounds ? job->isolated_worker : job->worker,
				isolated->rounds ? job->isolated_load : job->others);
	return result;
}

const struct work placement_work = {prepare, perform, make_result};

void placement_job_free(struct placement_job *job)
{
	cpus_t *sets[] = {job->all, job->worker, job->others, job->isolated_worker,
			  job->isolated_load};

	for (size_t i = 0; i < COUNT_OF(sets); i++)
		hwloc_bitmap_free(sets[i]);
	session_free(&job->session);
	free(job->scenarios);
}
