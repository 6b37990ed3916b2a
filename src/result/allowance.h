/* Parses the growth that --max-change allows, and checks a comparison against it. */
#pragma once

#include "result/result.h"

/* Gives the share, such as 0.05. */
int allowance_parse(const char *text, double *share, struct error *error);
/* Whether the result compares anything. */
bool allowance_applies_to(const json_t *result);
/* Records the check in the result. False only if something surely grew by more than share. */
bool allowance_apply(double share, json_t *result);
