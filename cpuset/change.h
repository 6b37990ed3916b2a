/* What every step of one change works with. */
#pragma once

#include "cpuset/outcome.h"
#include "cpuset/state.h"

struct change {
	const struct hierarchy *hierarchy;
	struct journal *journal;
	struct ledger *ledger;	 /* as before the change, but with the groups that it has made */
	const struct spec *spec; /* to be reached */
	const cpus_t *reserved;	 /* by that spec */
	uint64_t began;		 /* in the ticks of a task's birth time */
	bool undoing;		 /* it only gives back, so it goes on past failures */
	struct outcome *outcome;
	struct id_set *bound_threads; /* the kernel's, each to one CPU, as seen so far */
};

/* Commits the journal. When undoing, a full /run is no reason to stop. */
int change_commit(const struct change *change, struct error *error);
