/*
 * The measuring threads. They live in a process of their own: a cgroup v2 partition takes whole
 * processes, and the controller's memory management would interrupt threads that shared its own.
 */
#pragma once

#include "machine/topology.h"
#include "measure/probe.h"
#include "worker/site.h"

struct crew_request {
	const struct mode *mode;
	const struct topology *topology;
	struct site site; /* its cpus are those to measure */
	bool roaming;	  /* one thread that may use them all, rather than one on each */
	int fifo;
	struct loop_settings settings; /* with threshold_ns 0, the mode chooses it */
};

struct crew_member {
	int cpu; /* -1 if roaming */
	char name[16];
	struct probe *probe;
};

struct crew {
	pid_t pid;
	struct crew_signals *signals;
	size_t probe_size;
	struct crew_member *items;
	size_t count;
};

/* Starts the threads, which prepare and then wait. */
int crew_assemble(struct crew *crew, const struct crew_request *request, struct error *error);
/* Each gives 1 if so, 0 if not yet, and -1 if a thread has failed. */
int crew_is_ready(const struct crew *crew, struct error *error);
int crew_is_done(const struct crew *crew, struct error *error);
/* Gives the moment at which all begin. */
int64_t crew_start(const struct crew *crew);
void crew_stop(const struct crew *crew);
void crew_free(struct crew *crew);
