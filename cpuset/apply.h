/* Runs steps: record, write, read back. A step whose work is already done is skipped. */
#pragma once

#include "cpuset/change.h"
#include "cpuset/steps.h"

/* When undoing, failures go to the outcome, and the other steps still run. */
int apply_steps(const struct change *change, const struct steps *steps, struct error *error);
