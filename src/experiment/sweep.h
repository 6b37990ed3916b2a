/* The cost of a migration, by working set and by how far the thread moves. */
#pragma once

#include "experiment/migrate.h"
#include "result/result.h"

struct sweep_plan {
	const struct topology *topology;
	const struct workload *workload;
	struct binding binding; /* its cpus are those that pairs are taken from */
	const cpus_t *mems;	/* the nodes that may be used */
	int64_t largest;	/* 0 for beyond the last cache */
	int64_t budget_ns;
};

struct sweep_point {
	const char *kind; /* a kinship's name, or SWEEP_REMOTE_MEMORY */
	int cpus[2], node;
	int64_t bytes;
	struct ratio ratio; /* of the first pass after a move to a pinned thread's pass */
	double warm_pass, first_pass, move;
	size_t pairs;
};

struct sweep {
	struct sweep_point *items; /* by kind, then size */
	size_t count;
	bool interrupted;
};

int sweep_run(const struct sweep_plan *plan, const struct progress *progress, struct sweep *sweep,
	      struct error *error);
