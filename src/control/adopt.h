/* From the options of adopt to a partition for a running program. */
#pragma once

#include "cpuset/journal/state.h"
#include "spec/flags.h"

struct adopt_request {
	pid_t pid; /* or, if that is 0, one of */
	const char *unit, *container, *vm;
	const char *name; /* NULL to name it after the program */
	const char *threads;
	const char *pin; /* patterns, or NULL */
	int64_t fifo;	 /* for those; or 0 */
	bool leave_cgroup;
	bool balance, no_balance;
	struct spec_flags flags;
};

/* A spec of that one partition, not yet placed. */
int adopt_spec(const struct adopt_request *request, struct spec *spec, struct error *error);
/* Once it is placed: refuses a program that is not running, has no such thread, or is taken. */
int adopt_check(const struct partition *partition, const struct state *state, struct error *error);
