/* Estimates that a few wild trials cannot move. */
#pragma once

#include "base/common.h"

/* With fewer pairs, no 95% interval exists. */
#define FEWEST_PAIRS 6

/* Each is NaN where there are too few pairs. */
struct ratio {
	double estimate, low, high;
};

/* Sorts values. NaN if there are none. */
double median(double *values, size_t count);
/* The Hodges-Lehmann estimate of the logarithms, with Wilcoxon's signed-rank 95% interval. */
struct ratio ratio_estimate(const double *ratios, size_t count);
/* How many of the lowest, and of the highest, pairwise means that interval leaves out; or -1. */
int64_t signed_rank_cut(size_t count);
