/* Puts what a measurement found into a result. */
#pragma once

#include "measure/measure.h"
#include "result/result.h"
#include "worker/load.h"

/* The samples alone, which may still be growing. */
json_t *result_add_sampler(json_t *result, const struct sampler *sampler,
			   const struct series *samples);
void result_add_measurement(json_t *result, const struct measurement *measurement);
void series_add_load(json_t *series, const struct load_summary *load);
json_t *placement_json(const struct placement *placement);
