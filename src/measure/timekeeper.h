/* The stopwatch's own process: it starts the shell commands that it is asked for, and times them.
 */
#pragma once

#include "base/units.h"
#include "machine/sched.h"
#include "worker/launch.h"

#define MOST_BATCHED_RUNS 128
/* A run that was off its CPU for no longer than this was not disturbed. */
#define DISTURBED_NS (200 * NS_PER_US)

struct timed_run {
	int status; /* as from wait */
	int64_t wall_ns, user_ns, system_ns;
	int64_t peak_bytes; /* resident, in its largest process */
	bool peak_is_bound; /* the kernel counts our own memory too, which it had until its exec */
	int64_t run_delay_ns; /* of its first thread, if it may have been disturbed; or UNAVAILABLE
			       */
	struct sched_counts counts;
};

/* Commands by their index, to be run in this order. */
struct batch {
	size_t count;
	size_t commands[MOST_BATCHED_RUNS];
};

/* One comes when the timekeeper has started, and one for each batch. */
struct timekeeper_reply {
	int status;
	struct error error;
	struct launch launch;	 /* what the commands have to do without */
	bool counts_all_threads; /* in the runs' migrations, and not only the first */
	/* At least one of a batch. It is cut short by a command that fails, or by taking long. */
	size_t count;
	struct timed_run runs[MOST_BATCHED_RUNS];
};

/* In a new child. Once the other end of the channel has closed, it ends all that it started. */
_Noreturn void timekeeper_serve(const char *const *commands, const struct launch_request *request,
				int channel);
