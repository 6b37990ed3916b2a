#include "report/findings.h"

#include "base/alloc.h"

#include <math.h>

static json_t *placement_json(const struct placement *placement)
{
	return json_pack("{sosososbsb}", "node", json_count(placement->node), "pages",
			 json_count(placement->pages), "local_pages",
			 json_count(placement->local_pages), "bound", !placement->bind_cause,
			 "locked", !placement->lock_cause);
}

json_t *result_add_member(json_t *result, const struct crew_member *member)
{
	auto_free char *name = must_format("cpu%d", member->cpu);
	json_t *series = result_add_series(result, name, &member->probe->series);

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
	for (size_t i = 0; i < measurement->crew.count; i++) {
		const struct cpu_findings *findings = &measurement->findings[i];
		const struct probe *probe = measurement->crew.items[i].probe;
		json_t *series = result_add_member(result, &measurement->crew.items[i]);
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
		json_put(counters, counter_name(kind),
			 json_pack("{soss}", "value", json_nanoseconds(median(values, count)),
				   "state", counter_state_name(state)));
	}
	return counters;
}

void result_add_trials(json_t *result, const char *name, const struct trials *trials)
{
	auto_free struct series *times = must_alloc(1, sizeof(*times));
	const struct trial *first = trials->items;

	for (size_t i = 0; i < trials->count; i++) {
		series_record(times, (int64_t)i, (int64_t)trials->items[i].elapsed);
		times->duration_ns += (int64_t)trials->items[i].elapsed;
	}
	json_t *series = result_add_series(result, name, times);

	json_put(series, "stalls", json_array());
	json_put(series, "checksum",
		 first ? json_printf("%" PRId64, first->checksum) : json_null());
	if (!first)
		return;
	sched_put_json(series, &first->counts);
	json_put(series, "counters", counters_json(trials));
	json_put(series, "memory", placement_json(&first->placement));
}

static json_t *ratio_json(const struct ratio *ratio, size_t pairs)
{
	return json_pack("{sosososo}", "estimate", json_figure(ratio->estimate), "low",
			 json_figure(ratio->low), "high", json_figure(ratio->high), "pairs",
			 json_count((int64_t)pairs));
}

void result_add_ratio(json_t *result, const struct comparison *comparison)
{
	json_t *ratio = ratio_json(&comparison->ratio, comparison->sides[SIDE_BASE].count);

	json_put(ratio, "converged", json_boolean(comparison->converged));
	json_put(result, "ratio", ratio);
}

void result_add_cost(json_t *result, const struct migration_cost *cost)
{
	json_t *curve = json_array();

	for (size_t place = 0; place < CURVE_LENGTH && !isnan(cost->curve[place]); place++)
		json_push(curve, json_nanoseconds(cost->curve[place]));
	json_put(result, "cost",
		 json_pack("{sosososo}", "move_ns", json_nanoseconds(cost->move), "refill_ns",
			   json_nanoseconds(cost->refill), "warm_pass_ns",
			   json_nanoseconds(cost->warm_pass), "recovery_ns", curve));
}

void result_add_sweep(json_t *result, const struct sweep *sweep)
{
	json_t *points = json_array();

	for_each_item(point, sweep)
		json_push(points, json_pack("{sss[ii]sisososososo}", "pair", point->kind, "cpus",
					    point->cpus[0], point->cpus[1], "node", point->node,
					    "bytes", json_count(point->bytes), "ratio",
					    ratio_json(&point->ratio, point->pairs), "warm_pass_ns",
					    json_nanoseconds(point->warm_pass), "first_pass_ns",
					    json_nanoseconds(point->first_pass), "move_ns",
					    json_nanoseconds(point->move)));
	json_put(result, "sweep", points);
}

json_t *result_add_scenario(json_t *result, const struct scenario *scenario)
{
	json_t *series = result_add_series(result, scenario->name, &scenario->series);
	const cpus_t *cpus = scenario->worker_site.cpus;

	if (cpus_count(cpus) == 1)
		json_put(series, "cpu", json_count(hwloc_bitmap_first(cpus)));
	sched_put_json(series, &scenario->counts);
	json_put(series, "isolation", json_string(isolation_name(scenario->isolation)));
	json_put(series, "worker_cpus", json_cpus(cpus));
	json_put(series, "load_cpus", json_cpus(scenario->load_site.cpus));
	json_put(series, "rounds", json_count(scenario->rounds));
	series_add_load(series, &scenario->load);
	return series;
}

void series_add_load(json_t *series, const struct load_summary *load)
{
	json_put(series, "load",
		 json_pack("{sososo}", "runs", json_count(load->runs), "run_ns",
			   json_count(load->runs ? load->runs_ns / load->runs : UNAVAILABLE),
			   "busy_cpus", json_figure((double)load->cpu_ns / (double)load->wall_ns)));
}
