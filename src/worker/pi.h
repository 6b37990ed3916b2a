/* The noisy program's work. */
#pragma once

#include "base/error.h"

/* Integrates 4 / (1 + x^2) in steps. The answer does not depend on the number of threads. */
int pi_compute(int64_t steps, int threads, double *pi, struct error *error);
