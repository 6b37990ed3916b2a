/* The experiment behind compare: two shell commands, timed in pairs. */
#pragma once

#include "experiment/alternation.h"
#include "measure/stopwatch.h"
#include "result/result.h"

#define COMMAND_SIDES 2
#define MOST_RUNS 100000

struct commands_plan {
	const char *commands[COMMAND_SIDES];
	const char *prepare; /* before each run, untimed; or NULL */
	struct binding binding;
	const struct identity *identity;
	int64_t warm_ups;
	int64_t runs;	   /* of each; 0 to go on until the interval is tight */
	int64_t budget_ns; /* 0 for the default, which yields to the fewest useful pairs */
};

struct timed_runs {
	struct timed_run *items;
	size_t count;
};

struct commands_timing {
	struct timed_runs sides[COMMAND_SIDES];
	struct rounds rounds;
	struct stopwatch stopwatch; /* stopped */
	bool command_failed;	    /* the error is about it, and the stopwatch has its output */
};

/* timing starts zeroed. */
int commands_time(const struct commands_plan *plan, const struct progress *progress,
		  struct commands_timing *timing, struct error *error);
void commands_timing_free(struct commands_timing *timing);
/* Adds the two series, and their ratios. */
void result_add_commands(json_t *result, const struct commands_plan *plan,
			 const struct commands_timing *timing, struct notes *notes);
