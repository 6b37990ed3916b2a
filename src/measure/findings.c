#include "measure/findings.h"

#include "base/alloc.h"

json_t *placement_json(const struct placement *placement)
{
	return json_pack("{sosososbsb}", "node", json_count(placement->node), "pages",
			 json_count(placement->pages), "local_pages",
			 json_count(placement->local_pages), "bound", !placement->bind_cause,
			 "locked", !placement->lock_cause);
}

json_t *result_add_sampler(json_t *result, const struct sampler *member,
			   const struct series *samples)
{
	auto_free char *name = must_format("cpu%d", member->cpu);
	json_t *series = result_add_series(result, name, samples);

	json_put(series, "cpu", json_count(member->cpu));
	return series;
}

static void add_causes(json_t *series, const struct cpu_findings *findings)
{
	for_each_member(stall, json_object_get(series, "stalls"))
		causes_put_stall(findings->causes,
				 json_integer_value(json_object_get(stall, "at_ns")), stall);
	json_put(series, "causes", causes_ranked(findings->causes));
	json_put(series, "traced_events", json_count(findings->traced_events));
	json_put(series, "lost_events", json_count(findings->lost_events));
}

void result_add_measurement(json_t *result, const struct measurement *measurement)
{
	for (size_t i = 0; i < measurement->samplers.count; i++) {
		const struct cpu_findings *findings = &measurement->findings[i];
		const struct probe *probe = measurement->samplers.items[i].probe;
		json_t *series =
			result_add_sampler(result, &measurement->samplers.items[i], &probe->series);
		double duration_ns = (double)probe->series.duration_ns;

		sched_put_json(series, &probe->counts);
		json_put(series, "page_faults", json_count(probe->page_faults));
		json_put(series, "threshold_ns", json_count(probe->settings.threshold_ns));
		json_put(series, "stall_count", json_count(probe->stalls));
		json_put(series, "stalls_per_s",
			 json_figure((double)probe->stalls * 1e9 / duration_ns));
		json_put(series, "lost_ns", json_count(probe->lost_ns));
		json_put(series, "lost_share", json_figure((double)probe->lost_ns / duration_ns));
		if (probe->settings.interval_ns)
			json_put(series, "missed_periods", json_count(probe->missed_periods));
		json_put(series, "memory", placement_json(&probe->placement));
		json_object_set(series, "activity", findings->activity);
		if (findings->causes)
			add_causes(series, findings);
	}
}

void series_add_load(json_t *series, const struct load_summary *load)
{
	json_put(series, "load",
		 json_pack("{sososo}", "runs", json_count(load->runs), "run_ns",
			   json_count(load->runs ? load->runs_ns / load->runs : UNAVAILABLE),
			   "busy_cpus", json_figure((double)load->cpu_ns / (double)load->wall_ns)));
}
