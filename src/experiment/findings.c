#include "experiment/findings.h"

#include "base/alloc.h"
#include "result/change.h"

#include <math.h>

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
	if (!first) {
		json_put(series, "checksum", json_null());
		return;
	}
	json_put(series, "checksum", json_printf("%" PRId64, first->checksum));
	sched_put_json(series, &first->counts);
	json_put(series, "counters", counters_json(trials));
	json_put(series, "memory", placement_json(&first->placement));
}

json_t *paired_ratio_json(struct ratio ratio, size_t pairs)
{
	json_t *object = ratio_to_json(ratio);

	json_put(object, "pairs", json_count((int64_t)pairs));
	return object;
}

void result_add_ratio(json_t *result, const struct comparison *comparison)
{
	json_t *ratio = paired_ratio_json(comparison->ratio, comparison->sides[SIDE_BASE].count);

	json_put(ratio, "converged", json_boolean(comparison->converged));
	json_put(result, "ratio", ratio);
}

void result_add_cost(json_t *result, const struct migration_cost *cost)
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

void result_add_sweep(json_t *result, const struct sweep *sweep)
{
	json_t *points = json_array();

	for_each_item(point, sweep)
		json_push(points, sweep_point_json(point));
	json_put(result, "sweep", points);
}

json_t *result_add_scenario(json_t *result, const struct scenario *scenario)
{
	json_t *series = result_add_series(result, scenario->name, &scenario->series);
	const cpus_t *cpus = scenario->worker_binding.cpus;

	if (cpus_count(cpus) == 1)
		json_put(series, "cpu", json_count(hwloc_bitmap_first(cpus)));
	sched_put_json(series, &scenario->counts);
	json_put(series, "isolation", json_string(isolation_name(scenario->isolation)));
	json_put(series, "worker_cpus", json_cpus(cpus));
	json_put(series, "load_cpus", json_cpus(scenario->load_binding.cpus));
	json_put(series, "rounds", json_count(scenario->rounds));
	series_add_load(series, &scenario->load);
	return series;
}
