/* Stays with a command until it ends: relays its signals, polls its threads, and clears up. */
#pragma once

#include "machine/poller.h"
#include "measure/command.h"
#include "worker/relay.h"
#include "worker/spread.h"

/* Notices that a command's work runs somewhere other than where we put the command. */
struct cgroup_escape {
	char *const *argv;
	const cpus_t *cpus;
	bool partitioned;
	char *home;    /* the partition's cgroup; with no partition, the command's */
	char *account; /* a clause that says what left; NULL while nothing has */
};

/* It starts zeroed, but for the first group and run.counts_pages. */
struct supervisor {
	const cpus_t *cpus;    /* where the command belongs */
	bool partitioned;      /* they are a partition's */
	bool spread;	       /* we pin its threads over them */
	int64_t kill_after_ns; /* from SIGTERM or SIGINT to SIGKILL; 0 for never */
	bool is_job;	       /* nothing of it may outlive us, even if we are killed */
	void (*warn)(const char *text);
	void (*on_poll)(void *context); /* after each look; signals wait while it runs */
	bool (*partition_is_gone)(void *context);
	void *context;

	struct command_run run;
	struct cgroup_escape escape;
	struct spreader spreader;
	struct relay relay;
	pid_t stand_in;		   /* of a job: the process whose death ends it */
	sigset_t blocked_at_first; /* which the command inherits */
	bool told_of_escape, was_let_out;
};

/*
 * Call it first, with kill_after_ns and is_job set, and before anything notes our process id: it
 * may return in a new process, with the old one standing in for it.
 */
int supervisor_begin(struct supervisor *supervisor, struct error *error);
/* After relay_hold_signals. On success the command has ended, and run holds its status. */
int supervisor_run(struct supervisor *supervisor, const struct launch_request *request,
		   struct error *error);
/* Instead gives the warnings that are known at the start, and becomes the command, or fails. */
int supervisor_exec(struct supervisor *supervisor, const struct launch_request *request,
		    struct error *error);
void supervisor_free(struct supervisor *supervisor);
