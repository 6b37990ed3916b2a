/*
 * Cores of a partition that a job has to itself. Jobs agree among themselves, through locks that
 * any user can take and that end with the process, so there is no daemon and nothing to clear up.
 */
#pragma once

#include "machine/topology.h"
#include "spec/spec.h"

struct lease_request {
	const struct topology *topology;
	const struct hierarchy *hierarchy;
	const struct partition *partition;
	int64_t cores, cores_percent;
	bool outlasts_exec; /* of this very process, which then has one more descriptor */
	void (*announce)(const char *text); /* that it has to wait; may be NULL */
};

/*
 * Waits its turn, and gives the CPUs. They are this process's until it ends. Its children have no
 * part in the lease.
 */
cpus_t *lease_take(const struct lease_request *request, struct error *error);
