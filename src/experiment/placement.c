#include "experiment/placement.h"

#include "base/alloc.h"
#include "experiment/user_worker.h"

/* Time for the load to start its threads before the worker's clock starts. */
#define LOAD_HEAD_START_NS (30 * NS_PER_MS)

void scenarios_on_cpus(struct scenario *scenarios, const cpus_t *all, const cpus_t *worker,
		       const cpus_t *others)
{
	const struct {
		const char *name;
		enum isolation isolation;
		const cpus_t *worker, *load;
	} rows[SCENARIO_KINDS] = {
		{"free", ISOLATION_NONE, all, all},
		{"shared", ISOLATION_AFFINITY, worker, all},
		{"exclusive", ISOLATION_AFFINITY, worker, others},
		{"isolated", ISOLATION_NONE, NULL, NULL},
	};

	for (size_t i = 0; i < SCENARIO_KINDS; i++) {
		scenarios[i].name = rows[i].name;
		scenarios[i].isolation = rows[i].isolation;
		scenarios[i].worker_binding.cpus = rows[i].worker;
		scenarios[i].load_binding.cpus = rows[i].load;
	}
}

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

void placement_schedule(int64_t rounds, bool with_isolated, bool isolated_together,
			struct schedule *schedule)
{
	int64_t kinds = with_isolated && !isolated_together ? SCENARIO_KINDS : SCENARIO_ISOLATED;

	*schedule = (struct schedule){0};
	for (int64_t round = 0; round < rounds; round++) {
		/* Each round starts with another scenario, so that none always follows the same. */
		for (int64_t i = 0; i < kinds; i++)
			*LIST_ADD(schedule) =
				(struct turn){(enum scenario_kind)((round + i) % kinds), round};
		/* In the middle, a steady drift of the machine cancels. */
		if (with_isolated && isolated_together && round == (rounds - 1) / 2)
			for (int64_t own = 0; own < rounds; own++)
				*LIST_ADD(schedule) = (struct turn){SCENARIO_ISOLATED, own};
	}
}

/* Progress within one turn, which also ends it when the load dies. */
struct turn_progress {
	const struct progress *outer;
	const struct load *load;
	const char *label;
	double from, share;
};

static bool update_turn(void *context, const struct progress_report *report)
{
	const struct turn_progress *turn = context;
	struct error ignored;

	return load_check(turn->load, &ignored) == 0 &&
	       progress_continues(turn->outer, turn->label,
				  turn->from + turn->share * MIN(report->fraction, 1));
}

static int run_built_in_worker(const struct placement_plan *plan, struct scenario *scenario,
			       const struct progress *progress, struct notes *notes,
			       struct error *error)
{
	auto_measurement struct measurement measurement = {0};
	struct samplers_request request = {
		&mode_work, plan->topology, scenario->worker_binding,
		.roaming = cpus_count(scenario->worker_binding.cpus) > 1,
		.settings = {.duration_ns = plan->duration_ns / plan->rounds,
			     .most_samples = (plan->samples + plan->rounds - 1) / plan->rounds,
			     .work_steps = DEFAULT_WORK_STEPS}};

	if (measure_run(&request, progress, &measurement, notes, error) < 0)
		return -1;
	const struct probe *probe = measurement.samplers.items[0].probe;

	series_append(&scenario->series, &probe->series);
	scenario->counts = sched_sum(scenario->counts, probe->counts);
	scenario->rounds++;
	return !measurement.stopped_early;
}

static int run_turn(const struct placement_plan *plan, struct scenario *scenario,
		    struct turn_progress turn, struct notes *notes, struct error *error)
{
	struct progress progress = {update_turn, &turn};
	struct error load_error;
	struct load load;

	if (load_start(&load, plan->load, &scenario->load_binding, plan->load_identity, error) < 0)
		return -1;
	turn.load = &load;
	pause_ns(LOAD_HEAD_START_NS);
	int status = (plan->worker ? user_worker_run
				   : run_built_in_worker)(plan, scenario, &progress, notes, error);

	if (load_stop(&load, &scenario->load, &load_error) < 0 && status >= 0) {
		*error = load_error;
		return -1;
	}
	return status;
}

int placement_run(const struct placement_plan *plan, const struct progress *progress,
		  struct notes *notes, struct error *error)
{
	struct schedule schedule;
	bool up = false;
	int status = 1;

	placement_schedule(plan->rounds, plan->with_isolated, plan->set_partition != NULL,
			   &schedule);
	for (size_t i = 0; i < schedule.count && status > 0; i++) {
		struct scenario *scenario = &plan->scenarios[schedule.items[i].scenario];
		bool isolated = schedule.items[i].scenario == SCENARIO_ISOLATED;
		auto_free char *label =
			must_format("%s, round %" PRId64 " of %" PRId64, scenario->name,
				    schedule.items[i].round + 1, plan->rounds);
		double share = 1 / (double)schedule.count;

		if (plan->set_partition && up != isolated) {
			up = isolated;
			status = plan->set_partition(plan->context, up, error) < 0 ? -1 : 1;
		}
		if (status > 0)
			status = run_turn(plan, scenario,
					  (struct turn_progress){progress, NULL, label,
								 (double)i * share, share},
					  notes, error);
		if (status < 0)
			error_prepend(error, "in scenario %s, ", scenario->name);
	}
	free(schedule.items);
	return status;
}
