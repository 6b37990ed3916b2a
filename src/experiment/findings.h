/* Puts what an experiment found into a result. */
#pragma once

#include "experiment/placement.h"
#include "experiment/sweep.h"
#include "measure/findings.h"

void result_add_trials(json_t *result, const char *name, const struct trials *trials);
json_t *paired_ratio_json(struct ratio ratio, size_t pairs);
void result_add_ratio(json_t *result, const struct comparison *comparison);
void result_add_cost(json_t *result, const struct migration_cost *cost);
void result_add_sweep(json_t *result, const struct sweep *sweep);
json_t *result_add_scenario(json_t *result, const struct scenario *scenario);
