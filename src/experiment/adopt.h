/* experiment adopt: a running program, isolated and free by turns. */
#pragma once

#include "experiment/evidence.h"
#include "experiment/figures.h"
#include "explain/totals.h"
#include "measure/command_timer.h"
#include "session/adoption.h"

struct adopt_job {
	struct session session;
	/* From the options. */
	struct adopt_request program;
	const char *probe, *metric_text;
	regex_t metric; /* compiled, if has_metric */
	bool has_metric;
	struct identity identity; /* the probe's, resolved */
	int64_t budget_ns;	  /* 0 for the default */
	int64_t threshold_ns;
	bool keeps;
	bool is_control;     /* both sides are free */
	const char *command; /* adopt with the same options */

	struct explain_session watch;
	struct task_id oldest; /* of its threads: with that one, the program has gone */
	struct command_timer timer;
	bool probe_failed;	/* the error is about it, and the timer has its output */
	struct figures figures; /* the probe's, in the trial at hand */
	struct gauge lost, work[WORK_KINDS], rest;
	struct {
		struct gauge *items; /* one for each of the figures */
		size_t count;
	} probed;
	struct tallies causes[TRIAL_SIDES];
	struct totals sum; /* of all trials */
	size_t trials, saturated_trials, rounds;
	bool stopped_early, is_kept;
	const char *cut_short; /* why the result is invalid, or NULL */
};

extern const struct work adopt_work;
/* Of the whole rounds so far. It points into the job. */
struct evidence adopt_evidence(const struct adopt_job *job);
void adopt_job_free(struct adopt_job *job);
