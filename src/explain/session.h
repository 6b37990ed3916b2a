/* Follows a program's threads for a while: through the kernel's filter, or else through /proc. */
#pragma once

#include "explain/steering.h"
#include "explain/target.h"
#include "machine/isolation.h"
#include "machine/limits.h"
#include "machine/tasks.h"
#include "trace/stacks/unwinder.h"

/* Unless the user gives another. */
#define STALL_THRESHOLD_NS (100 * NS_PER_US)

/* Keeps explain's own work off the CPUs of the program that it follows. */
struct avoid_cpus {
	cpus_t *allowed;   /* to us, at the start */
	cpus_t *forbidden; /* of those, the ones that the program may not use */
	cpus_t *chosen;
	const struct helper *helper; /* which goes where we go */
	bool stays; /* as the CPUs change hands, and our children must not inherit a pin */
};

/* What a session is for. */
enum session_use {
	FOR_REPORT, /* at its end */
	FOR_LOG,    /* of each stall as it happens, so it must be cheap to leave on */
	FOR_TOTALS, /* of one stretch of time after another, with no stacks */
};

struct explain_session {
	/* From the caller. */
	enum session_use use;
	struct target target;
	struct strings patterns; /* of the threads' names; all threads if there is none */
	int64_t duration_ns, threshold_ns;
	bool times_faults;
	bool expects_spikes; /* which may be anywhere, so it samples more */

	/* What it finds. */
	struct thread_table threads;
	struct span span;
	int64_t epoch_offset_ns; /* CLOCK_REALTIME less CLOCK_MONOTONIC */
	char *obstacle;		 /* why it could not trace; NULL if it did */
	struct tracer_sight sight;
	struct samples samples;
	int64_t events, lost_events, unfollowed, steal_ns;
	enum isolation isolation; /* of the busiest thread */
	struct quotas quotas;

	/* While it runs. */
	struct bpf_tracer *tracer;
	struct tracker tracker;
	struct unwinder unwinder;
	struct steering steering;
	struct avoid_cpus avoid;
	uint64_t began_ticks;
	struct kallsyms symbols;
	int64_t next_scan_ns, next_avoid_ns, next_search_ns;
	bool has_scanned;	  /* at the last look */
	int64_t pause_ns;	  /* before the next look. The caller may shorten it. */
	int64_t drained_ns;	  /* when it last took in the filter's records */
	int64_t sampled_until_ns; /* no sample from before this is still to come */
};

/* The target has been found or prepared. Its threads are followed from here on. */
int explain_session_begin(struct explain_session *session, struct error *error);
/* Waits a little, and takes in what happened. False once the time is up or the program is over. */
bool explain_session_continue(struct explain_session *session);
/* Takes in all that has happened, so that the accounts of the threads that are awake end now. */
void explain_session_catch_up(struct explain_session *session);
/* Names the culprits and the samples that have come since the last call. */
void explain_session_name(struct explain_session *session);
/* Closes the accounts, takes the filter out of the kernel, and ends a command that still runs. */
void explain_session_end(struct explain_session *session);
void explain_session_free(struct explain_session *session);
