/*
 * Runs shell commands again and again, and times them. A process of its own takes the binding and
 * the identity once, so that a run pays for neither. It ends all that is left, even if we are
 * killed.
 */
#pragma once

#include "machine/sched.h"
#include "measure/counters.h"
#include "measure/progress.h"
#include "worker/launch.h"

#define KEPT_OUTPUT_BYTES 8192

struct stopwatch {
	pid_t pid; /* 0 if it did not start */
	int channel;
	int output_fd;
	struct launch launch; /* what the commands have to do without */
	struct counter migrations;
	int64_t migrations_so_far;
	/* The end of what the last command printed, on stdout and stderr. */
	char output[KEPT_OUTPUT_BYTES];
	size_t output_size;
	bool output_is_cut;
};

struct timed_run {
	int status; /* as from wait */
	int64_t wall_ns, user_ns, system_ns;
	int64_t run_delay_ns; /* of its first thread; or UNAVAILABLE */
	struct sched_counts counts;
};

/* commands ends with NULL. Call stopwatch_stop once afterwards, even if this fails. */
int stopwatch_start(struct stopwatch *stopwatch, const char *const *commands,
		    const struct binding *binding, const struct identity *identity,
		    struct error *error);
/* Runs the command with this index. 1 when it has ended, however; 0 if progress said to stop. */
int stopwatch_time(struct stopwatch *stopwatch, size_t command, const struct progress *progress,
		   const struct progress_report *report, struct timed_run *run,
		   struct error *error);
void stopwatch_stop(struct stopwatch *stopwatch);
