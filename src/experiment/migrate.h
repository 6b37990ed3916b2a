/* The migrate experiment: paired trials in random order, until their ratio is known well enough. */
#pragma once

#include "experiment/choose_cpus.h"
#include "experiment/trial.h"
#include "result/statistics.h"

enum side {
	SIDE_BASE,
	SIDE_OTHER,
	SIDES
};

struct comparison_plan {
	struct trial_plan sides[SIDES];
	bool first_pass_only; /* compare the pass after each move, rather than whole trials */
	size_t fewest_pairs;  /* before the interval may end it */
	int64_t budget_ns;
	bool budget_yields; /* to fewest_pairs */
	const char *label;
	double progress_from, progress_to;
};

struct trials {
	struct trial *items;
	size_t count;
};

struct comparison {
	struct trials sides[SIDES];
	struct ratio ratio; /* other over base */
	bool converged, interrupted;
};

/* What one migration costs, in nanoseconds; NaN where it could not be timed. */
struct migration_cost {
	double move, refill, warm_pass;
	double curve[CURVE_LENGTH];
};

int comparison_run(const struct comparison_plan *plan, const struct progress *progress,
		   struct comparison *comparison, struct error *error);
void comparison_free(struct comparison *comparison);
#define auto_comparison CLEANUP(comparison_free)

/* The median over trials of a member of struct trial that is a double. */
double trials_median_at(const struct trials *trials, size_t offset);
#define TRIALS_MEDIAN(trials, member) trials_median_at(trials, offsetof(struct trial, member))
struct migration_cost migration_cost(const struct trials *migrating, int64_t interval);
