#include "experiment/scenario.h"

#include "experiment/user_worker.h"

/* Time for the load to start its threads before the worker's clock starts. */
#define LOAD_HEAD_START_NS (30 * NS_PER_MS)

/* Progress within one turn, which also ends it when the load dies. */
struct turn_progress {
	struct progress_part part;
	const struct load *load;
};

static bool update_turn(void *context, const struct progress_report *report)
{
	const struct turn_progress *turn = context;
	const struct progress_part *part = &turn->part;
	struct error ignored;

	if (load_check(turn->load, &ignored) < 0)
		return false;
	return progress_continues(part->whole, part->label,
				  part->from + part->share * MIN(report->fraction, 1));
}

void scenario_keep_turn(struct scenario *scenario, struct sched_counts counts)
{
	series_append(&scenario->series, &scenario->latest);
	scenario->counts = sched_sum(scenario->counts, counts);
	scenario->rounds++;
}

static int run_built_in_worker(const struct programs *programs, struct scenario *scenario,
			       const struct progress *progress, struct notes *notes,
			       struct error *error)
{
	auto_measurement struct measurement measurement = {0};
	struct samplers_request request = {
		.mode = programs->mode,
		.topology = programs->topology,
		.binding = scenario->worker_binding,
		.roaming = cpus_count(scenario->worker_binding.cpus) > 1,
		.settings = programs->settings,
	};

	if (measure_run(&request, progress, &measurement, notes, error) < 0)
		return -1;
	const struct probe *probe = measurement.samplers.items[0].probe;

	scenario->latest = probe->series;
	scenario->latest_missed = probe->missed_periods;
	scenario->missed += probe->missed_periods;
	scenario_keep_turn(scenario, probe->counts);
	return !measurement.stopped_early;
}

int scenario_take_turn(struct scenario *scenario, const struct programs *programs,
		       struct progress_part part, struct notes *notes, struct error *error)
{
	struct load load;
	struct turn_progress turn = {part, &load};
	struct progress progress = {update_turn, &turn};
	struct error load_error;
	int status;

	if (load_start(&load, programs->load, &scenario->load_binding, programs->load_identity,
		       error) < 0)
		return -1;
	pause_ns(LOAD_HEAD_START_NS);
	if (programs->worker)
		status = user_worker_run(programs, scenario, &progress, notes, error);
	else
		status = run_built_in_worker(programs, scenario, &progress, notes, error);
	int load_status = load_stop(&load, &scenario->load, &load_error);

	/* The worker's own error comes first. */
	if (load_status < 0 && status >= 0) {
		*error = load_error;
		return -1;
	}
	return status;
}
