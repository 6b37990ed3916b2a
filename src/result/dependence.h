/* How much less a series says than as many independent samples would, as slow spells last. */
#pragma once

#include "base/json.h"

/* What is assumed where a file does not keep its samples' order. */
#define ASSUMED_DEPENDENCE 20

bool series_has_order(const json_t *series);
/* How many samples count as one, when asking how often they lie beyond this percentile. */
double series_dependence(const json_t *series, double percent);
