/* Follows the threads of a running process. /proc/PID/sched alone would count only the first. */
#pragma once

#include "machine/sched.h"
#include "machine/tasks.h"

struct observed {
	struct task task;
	pid_t process;
	struct sched_counts start, now; /* start is zero for a thread born under observation */
	bool exited;			/* its counts are as last seen */
};

struct observer {
	pid_t pid;
	bool descendants; /* child processes too */
	struct {
		struct observed *items; /* by tid */
		size_t count;
	} threads;
	size_t exited;		       /* threads in all, listed or not */
	struct sched_counts forgotten; /* of exited threads that are no longer listed */
	size_t polls;
	struct pids processes;
};

/* The first call sets where counting starts. False once the process has ended. */
bool observer_poll(struct observer *observer);
struct sched_counts observed_counts(const struct observed *thread);
struct sched_counts observer_total(const struct observer *observer);
json_t *observer_json(const struct observer *observer);
void observer_free(struct observer *observer);
