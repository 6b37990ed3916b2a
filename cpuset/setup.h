/* From a request to partitions that are up and verified, or to a machine that is as it was. */
#pragma once

#include "cpuset/change.h"
#include "cpuset/health.h"

struct setup_request {
	struct layout_request layout; /* its isolation is the scope */
	const char *tunes;	      /* or NULL */
	const char *perf_paranoid;    /* or NULL */
	bool shrink_others;
	bool owned; /* it belongs to this process, and is stale without it */
};

struct setup_result {
	struct partition partition;
	struct health health;
	struct outcome outcome;
	bool repaired; /* the same layout was up already */
};

/* The faults that need neither root nor the lock to be seen. */
int setup_check_request(const struct topology *topology, const struct setup_request *request,
			struct error *error);
/* Describes each step, and changes nothing. */
int setup_dry_run(const struct topology *topology, const struct setup_request *request,
		  struct setup_result *result, struct notes *steps, struct error *error);
int setup(const struct topology *topology, const struct setup_request *request,
	  struct setup_result *result, struct error *error);
void setup_result_free(struct setup_result *result);
#define auto_setup_result CLEANUP(setup_result_free)
