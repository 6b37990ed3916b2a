/* Puts what a measurement or an experiment found into a result. */
#pragma once

#include "experiment/placement.h"
#include "experiment/sweep.h"
#include "report/result.h"

/* The samples alone, which may still be growing. */
json_t *result_add_member(json_t *result, const struct crew_member *member);
void result_add_measurement(json_t *result, const struct measurement *measurement);
void result_add_trials(json_t *result, const char *name, const struct trials *trials);
void result_add_ratio(json_t *result, const struct comparison *comparison);
void result_add_cost(json_t *result, const struct migration_cost *cost);
void result_add_sweep(json_t *result, const struct sweep *sweep);
json_t *result_add_scenario(json_t *result, const struct scenario *scenario);
void series_add_load(json_t *series, const struct load_summary *load);
