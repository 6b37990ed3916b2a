#pragma once

#include "result/result.h"

/* Sets "verdict": what the result comes to, in a sentence. */
void result_conclude(json_t *result);
/* Whether a point of a sweep shows a loss that is both certain and worth avoiding. */
bool sweep_point_pays(const json_t *point);
