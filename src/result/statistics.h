/*
 * The arithmetic behind every verdict. Each interval holds the truth at least 95 times in 100, for
 * all the comparisons that a verdict may pick from together.
 */
#pragma once

#include "base/common.h"

/* With fewer pairs, no 95% interval exists. */
#define FEWEST_PAIRS 6
/* A difference under this factor is seldom worth more data. */
#define NOTABLE_RATIO 1.1

/* An end that the data cannot give is NaN. */
struct ratio {
	double estimate, low, high;
};

enum direction {
	DIRECTION_UNSURE,
	DIRECTION_ROSE,
	DIRECTION_FELL
};

/* Sorts values. NaN if there are none. */
double median(double *values, size_t count);
/* The point that a standard normal variable exceeds with this chance. */
double normal_quantile(double tail);
/* How many neighbouring values say as much as one independent value would. At least 1. */
double correlation_length(const double *values, size_t count);

/*
 * From pairs of trials in random order: the Hodges-Lehmann estimate of the ratios' logarithms, with
 * Wilcoxon's signed-rank interval. comparisons is how many such ratios the verdict may pick from.
 */
struct ratio ratio_estimate(const double *ratios, size_t count, size_t comparisons);
/* The fewest pairs from which ratio_estimate gives an interval. */
size_t fewest_pairs_for(size_t comparisons);
/* The largest rank sum that has at most this chance of being reached by coin tosses; or -1. */
int64_t signed_rank_cut(size_t count, double tail);

struct ratio ratio_inverse(struct ratio ratio);
enum direction ratio_direction(struct ratio ratio);
/*
 * How many times as much data would show a difference as large as the estimate, or a notable one
 * if that is larger. NaN without a whole interval; 1 if such a difference is ruled out already.
 */
double ratio_data_factor(struct ratio ratio);
