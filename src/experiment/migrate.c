#include "experiment/migrate.h"

#include "base/alloc.h"
#include "base/units.h"
#include "experiment/alternation.h"
#include "experiment/pairs.h"
#include "measure/measure.h"
#include "session/cpu_choice.h"

#include <math.h>

/* Stopping at the first narrow interval among fewer would make it too confident. */
#define FEWEST_PAIRS_TO_STOP 12

static const cpus_t *default_pool(const struct session *session, const struct layout *layout)
{
	int pair[2];

	if (pair_of_cores(&session->topology, layout->worker, pair))
		return layout->worker;
	if (session_isolation(session) == ISOLATION_MACHINE)
		return layout->housekeeping;
	return session->topology.allowed;
}

static int choose_pool_by_layout(struct migrate_job *job, struct error *error)
{
	struct session *session = &job->session;
	auto_layout struct layout layout = {0};

	if (session_layout(session, &layout, error) < 0)
		return -1;
	if (!job->pool)
		job->pool = cpus_copy(default_pool(session, &layout));
	if (!session_is_partitioned(session))
		return 0;
	job->inside = cpus_within(job->pool, layout.worker);
	if (!job->inside) {
		strings_add(
			&session->notes,
			"it ran outside the worker partition (CPUs %s), with plain affinity: %s. "
			"To run inside, give it two cores of that partition.",
			CPUS_TEXT(layout.worker),
			session->cpus ? "--cpus names others" : "that has fewer than two cores");
		return 0;
	}
	/* It needs two cores, so it takes them even where another program is, and warns. */
	hwloc_bitmap_free(session_choose_free_cpus(session, job->pool));
	return session_bind(session, session->worker, &job->plan.binding, error);
}

static int choose_pool(struct migrate_job *job, struct error *error)
{
	struct session *session = &job->session;

	if (session_named_cpus(session, &job->pool, error) < 0)
		return -1;
	if (session_is_partitioned(session) || flags_place_worker(&session->flags))
		return choose_pool_by_layout(job, error);
	if (!job->pool)
		job->pool = cpus_copy(session->topology.allowed);
	return 0;
}

static int find_pair(struct migrate_job *job, struct error *error)
{
	int count = cpus_count(job->pool);
	bool stays = same_text(job->mode, "pinned");
	bool is_named = job->session.cpus && !job->sweep;

	if (is_named && count != 2 && !(stays && count == 1))
		return fail_input(error, "--cpus must name two CPUs, as in 2,4.");
	bool has_two_cores = pair_of_cores(&job->session.topology, job->pool, job->plan.cpus);
	bool may_share_a_core = count >= 2 && (is_named || job->sweep);

	if (has_two_cores || stays || may_share_a_core)
		return 0;
	return fail_input(error,
			  "too few CPUs: it needs two physical cores, and has only CPU%s %s.",
			  PLURAL(count), CPUS_TEXT(job->pool));
}

static int choose_pair(struct migrate_job *job, struct error *error)
{
	const struct topology *topology = &job->session.topology;
	const int *pair = job->plan.cpus;

	if (find_pair(job, error) < 0)
		return -1;
	enum kinship kinship = topology_kinship(topology, pair[0], pair[1]);

	job->used = job->sweep ? cpus_copy(job->pool) : cpus_only(pair[0]);
	cpus_add(job->used, pair[1]);
	job->plan.binding.cpus = job->used;
	job->plan.node = topology_memory_node(topology, pair[0]);
	if (!job->sweep && pair[0] != pair[1] && kinship <= KIN_SHARED_L2)
		strings_add(&job->session.notes,
			    "CPUs %d and %d share an L2 cache%s, so a move between them "
			    "loses little. Choose another pair with --cpus.",
			    pair[1], pair[0], kinship == KIN_SMT ? " and a core" : "");
	return 0;
}

/* --isolate takes two cores where it can, so that the thread has somewhere to move. */
static int choose_partition(struct migrate_job *job, struct error *error)
{
	struct session *session = &job->session;
	struct spec_flags *flags = &session->flags;

	if (session->isolate && !flags_place_worker(flags))
		flags->worker_cpus = session->cpus;
	if (session->isolate && !flags->worker_cpus && !flags->cores && !flags->cores_percent) {
		flags->cores = 2;
		session->may_take_one_core = true;
	}
	session->sharing = SHARE_NOTHING;
	return session_choose_partition(session, error);
}

static int prepare(void *context, struct error *error)
{
	struct migrate_job *job = context;
	struct trial_plan *plan = &job->plan;
	bool chases = job->pattern ? same_text(job->pattern, "chase") : job->sweep;

	plan->workload = chases ? &workload_chase : &workload_sequential;
	plan->bytes = job->bytes ?: 256 * KIB;
	job->result = result_new("migrate");
	job->session.detail = WITH_CACHES;
	if (choose_partition(job, error) < 0)
		return -1;
	if (choose_pool(job, error) < 0)
		return -1;
	return choose_pair(job, error);
}

static json_t *counters_json(const struct trials *trials)
{
	auto_free double *values = must_alloc(trials->count, sizeof(*values));
	json_t *counters = json_object();

	for (enum counter_kind kind = 0; kind < COUNTER_KINDS; kind++) {
		enum counter_state state = trials->items[0].counters[kind].state;
		size_t count = 0;

		for_each_item(trial, trials) {
			if (trial->counters[kind].value < 0)
				continue;
			if (!count || trial->counters[kind].state == COUNTER_SCALED)
				state = trial->counters[kind].state;
			values[count++] = (double)trial->counters[kind].value;
		}
		json_t *counter = json_object();

		json_put(counter, "value", json_nanoseconds(median(values, count)));
		json_put(counter, "state", json_string(counter_state_name(state)));
		json_put(counters, counter_name(kind), counter);
	}
	return counters;
}

static void result_add_trials(json_t *result, const char *name, const struct trials *trials)
{
	auto_free struct series *times = must_alloc(1, sizeof(*times));
	const struct trial *first = trials->items;

	for (size_t i = 0; i < trials->count; i++) {
		series_record(times, (int64_t)i, (int64_t)trials->items[i].elapsed);
		times->duration_ns += (int64_t)trials->items[i].elapsed;
	}
	json_t *series = result_add_series(result, name, times);

	json_put(series, "stalls", json_array());
	if (!first) {
		json_put(series, "checksum", json_null());
		return;
	}
	json_put(series, "checksum", json_printf("%" PRId64, first->checksum));
	sched_put_json(series, &first->counts);
	json_put(series, "counters", counters_json(trials));
	json_put(series, "memory", placement_json(&first->placement));
}

static void result_add_ratio(json_t *result, const struct comparison *comparison)
{
	json_t *ratio = paired_ratio_json(comparison->ratio, comparison->sides[SIDE_BASE].count);

	json_put(ratio, "converged", json_boolean(comparison->converged));
	json_put(result, "ratio", ratio);
}

static void result_add_cost(json_t *result, const struct migration_cost *cost)
{
	json_t *object = json_object();
	json_t *curve = json_array();

	for (size_t place = 0; place < CURVE_LENGTH && !isnan(cost->curve[place]); place++)
		json_push(curve, json_nanoseconds(cost->curve[place]));
	json_put(object, "move_ns", json_nanoseconds(cost->move));
	json_put(object, "refill_ns", json_nanoseconds(cost->refill));
	json_put(object, "warm_pass_ns", json_nanoseconds(cost->warm_pass));
	json_put(object, "recovery_ns", curve);
	json_put(result, "cost", object);
}

static json_t *sweep_point_json(const struct sweep_point *point)
{
	json_t *object = json_object();

	json_put(object, "pair", json_string(point->kind));
	json_put(object, "cpus", json_pack("[i, i]", point->cpus[0], point->cpus[1]));
	json_put(object, "node", json_integer(point->node));
	json_put(object, "bytes", json_count(point->bytes));
	json_put(object, "ratio", paired_ratio_json(point->ratio, point->pairs));
	json_put(object, "warm_pass_ns", json_nanoseconds(point->warm_pass));
	json_put(object, "first_pass_ns", json_nanoseconds(point->first_pass));
	json_put(object, "move_ns", json_nanoseconds(point->move));
	return object;
}

static void result_add_sweep(json_t *result, const struct sweep *sweep)
{
	json_t *points = json_array();

	for_each_item(point, sweep)
		json_push(points, sweep_point_json(point));
	json_put(result, "sweep", points);
}

static void explain_trial(struct migrate_job *job, const struct trials *trials)
{
	if (!trials->count)
		return;
	counters_explain(trials->items[0].counters, &job->session.notes);
	placement_explain(&trials->items[0].placement, &job->session.notes);
}

static int run_one_side(struct migrate_job *job, const struct progress *progress,
			struct error *error)
{
	struct trial_plan plan = job->plan;
	struct trial trial;

	if (same_text(job->mode, "pinned"))
		plan.cpus[1] = plan.cpus[0];
	int ran = trial_run(&plan, progress, &(struct progress_report){job->mode, 0, NULL}, &trial,
			    error);
	struct trials trials = {&trial, ran > 0};

	result_add_trials(job->result, job->mode, &trials);
	json_put(job->result, "ratio", json_null());
	explain_trial(job, &trials);
	return MIN(ran, 0);
}

static int run_pairs(struct migrate_job *job, const struct progress *progress, struct error *error)
{
	bool control = same_text(job->mode, "control");
	auto_comparison struct comparison comparison = {0};
	struct comparison_plan plan = {{job->plan, job->plan},
				       .fewest_pairs = FEWEST_PAIRS_TO_STOP,
				       .budget_ns = job->budget_ns,
				       .label = "pairs of trials",
				       .progress_to = 1};

	plan.sides[SIDE_BASE].cpus[1] = job->plan.cpus[0];
	if (control)
		plan.sides[SIDE_OTHER] = plan.sides[SIDE_BASE];
	if (comparison_run(&plan, progress, &comparison, error) < 0)
		return -1;
	struct migration_cost cost =
		migration_cost(&comparison.sides[SIDE_OTHER], job->plan.interval);

	result_add_trials(job->result, "pinned", &comparison.sides[SIDE_BASE]);
	result_add_trials(job->result, control ? "control" : "migrating",
			  &comparison.sides[SIDE_OTHER]);
	result_add_ratio(job->result, &comparison);
	if (!control)
		result_add_cost(job->result, &cost);
	explain_trial(job, &comparison.sides[SIDE_BASE]);
	if (!comparison.converged && !comparison.interrupted)
		strings_add(&job->session.notes,
			    "the trials ended before the interval was narrower than 10%% of the "
			    "ratio. A longer --budget, or a quieter machine, would narrow it.");
	return 0;
}

static int run_sweep(struct migrate_job *job, const struct progress *progress, struct error *error)
{
	const struct topology *topology = &job->session.topology;
	auto_cpus cpus_t *mems = job->inside ? topology_mems_of(topology, job->pool)
					     : cpus_copy(topology->memory_nodes);
	struct sweep_plan plan = {topology, job->plan.workload, job->plan.binding,
				  mems,	    job->bytes,		job->budget_ns};
	struct sweep sweep;
	int status = sweep_run(&plan, progress, &sweep, error);

	if (status == 0)
		result_add_sweep(job->result, &sweep);
	json_put(job->result, "ratio", json_null());
	free(sweep.items);
	return status;
}

static int run_trials(struct migrate_job *job, const struct progress *progress, struct error *error)
{
	if (job->sweep)
		return run_sweep(job, progress, error);
	if (job->mode && !same_text(job->mode, "control"))
		return run_one_side(job, progress, error);
	return run_pairs(job, progress, error);
}

static int perform(void *context, const struct display *display, struct error *error)
{
	struct migrate_job *job = context;
	auto_cpus cpus_t *spare = cpus_without(job->session.topology.allowed, job->used);

	if (session_set_up(&job->session, error) < 0)
		return -1;
	if (!cpus_empty(spare) && !job->sweep)
		session_avoid_cpus(&job->session, job->used);
	return run_trials(job, &display->progress, error);
}

static json_t *make_result(void *context)
{
	struct migrate_job *job = context;
	const struct trial_plan *plan = &job->plan;

	result_put_setting(job->result, "cpus", json_cpus(job->used));
	result_put_setting(job->result, "pattern", json_text(plan->workload->name));
	result_put_setting(job->result, "budget_ns", json_count(job->budget_ns));
	if (!job->sweep) {
		const char *kinship = kinship_name(
			topology_kinship(&job->session.topology, plan->cpus[0], plan->cpus[1]));

		result_put_setting(job->result, "pair",
				   json_text(cpus_count(job->used) > 1 ? kinship : NULL));
		result_put_setting(job->result, "bytes", json_count(plan->bytes));
		result_put_setting(job->result, "passes", json_count(plan->passes));
		result_put_setting(job->result, "interval", json_count(plan->interval));
		strings_add(&job->session.notes,
			    FOR_THE_RECORD
			    "a trial was %s passes over %s, on CPU%s %s, with memory of node %d.",
			    COUNT_TEXT(plan->passes), SIZE_TEXT(plan->bytes),
			    PLURAL(cpus_count(job->used)), CPUS_TEXT(job->used), plan->node);
	}
	result_describe_session(job->result, &job->session,
				job->inside ? session_isolation(&job->session) : ISOLATION_AFFINITY,
				job->used, NULL);
	return TAKE(job->result);
}

const struct work migrate_work = {prepare, perform, make_result};

void migrate_job_free(struct migrate_job *job)
{
	session_free(&job->session);
	hwloc_bitmap_free(job->pool);
	hwloc_bitmap_free(job->used);
	json_decref(job->result);
}
