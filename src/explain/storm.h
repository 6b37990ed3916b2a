/* Keeps a log from flooding: in a storm of stalls, one line now and then sums up the rest. */
#pragma once

#include "base/json.h"

/* All zeros is a log that has had no line. */
struct storm {
	int64_t paid_until_ns; /* each line takes a share of time, and only so much can be owed */
	int64_t last_ns;       /* of the latest stall */
	/* While there is one. */
	int64_t period_ns, longest_ns;
	struct strings culprits; /* that have had a line */
	/* What the next summary is of. */
	int64_t began_ns, count, lost_ns;
	json_t *worst;
};

/* Appends the moment to lines if it is to have its own. It is NULL if only its length is known. */
void storm_add(struct storm *storm, json_t *moment, int64_t length_ns, int64_t now_ns,
	       json_t *lines);
/* Appends the summary if it is due: the worst of those moments, with "summed". */
void storm_sum_up(struct storm *storm, int64_t now_ns, bool is_last, json_t *lines);
void storm_free(struct storm *storm);
