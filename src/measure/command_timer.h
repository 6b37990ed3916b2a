/*
 * Runs shell commands again and again, and times them. A process of its own takes the binding and
 * the identity once, so that a run pays for neither. It ends all that is left, even if we are
 * killed.
 */
#pragma once

#include "base/units.h"
#include "machine/usage.h"
#include "measure/progress.h"
#include "worker/launch.h"

#define MOST_BATCHED_RUNS 128
/* A run that was off its CPU for no longer than this was not disturbed. */
#define DISTURBED_NS (200 * NS_PER_US)

struct timed_run {
	int status; /* as from wait */
	int64_t wall_ns, user_ns, system_ns;
	int64_t peak_bytes; /* resident, in its largest process */
	bool peak_is_bound; /* the kernel counts our own memory too, which it had until its exec */
	/* Of its first thread, if it may have been disturbed; or UNAVAILABLE. */
	int64_t run_delay_ns;
	struct sched_counts counts;
};

/* Commands by their index, to be run in this order. */
struct batch {
	size_t count;
	size_t commands[MOST_BATCHED_RUNS];
};

/* One comes when the helper has started, and one for each batch. */
struct timer_reply {
	struct launch launch;	 /* what the commands have to do without */
	bool counts_all_threads; /* in the runs' migrations, and not only the first */
	/* At least one of a batch. It is cut short by a command that fails, or by taking long. */
	size_t count;
	struct timed_run runs[MOST_BATCHED_RUNS];
};

#define KEPT_OUTPUT_BYTES 8192

struct command_timer {
	struct helper process;
	int output_fd;
	struct timer_reply reply; /* the latest */
	size_t runs_taken;	  /* of that reply */
	bool has_printed;
	int progress_ms; /* between two updates during a run; may be set after the start */
	/* The end of what the last command printed, on stdout and stderr. */
	char output[KEPT_OUTPUT_BYTES];
	size_t output_size;
	bool output_is_cut;
	/* All of it, if this is set after the start. Each command then runs singly. */
	bool keeps_all_output;
	char *all_output;
	size_t all_output_size; /* it may be past the limit of what is kept */
};

/* commands ends with NULL. Call command_timer_stop once afterwards, even if this fails. */
int command_timer_start(struct command_timer *timer, const char *const *commands,
			const struct binding *binding, const struct identity *identity,
			struct error *error);
/*
 * Gives the run of next's first command. The others are those that the caller will ask for next:
 * quick ones are run ahead, as waking another CPU costs a tenth of the shortest run.
 * 1 when it has ended, however; 0 if progress said to stop.
 */
int command_timer_time(struct command_timer *timer, const struct batch *next,
		       const struct progress *progress, const struct progress_report *report,
		       struct timed_run *run, struct error *error);
/* All that the last command printed, as lines of text. The error continues "command A ". */
char *command_timer_take_output(struct command_timer *timer, struct error *error);
void command_timer_stop(struct command_timer *timer);
