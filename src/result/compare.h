/* Several results as one, with the first compared to each of the others. */
#pragma once

#include "result/result.h"

/* results and paths are lists of the same length. */
json_t *results_combine(json_t *results, char *const *paths);
