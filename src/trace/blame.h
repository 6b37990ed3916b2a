/* Adds up who took the time: within one stall, and over many. */
#pragma once

#include "trace/culprits.h"

#define MOST_CHARGES 12
#define MOST_TALLIES 256

/* Within one stall. With more culprits than fit, the least gives way. */
struct charges {
	struct charge {
		culprit_id culprit;
		int64_t ns;
	} items[MOST_CHARGES];
	size_t count;
	int64_t total_ns;
};

void charges_add(struct charges *charges, culprit_id culprit, int64_t ns);
/* fallback if there is none. */
culprit_id charges_largest(const struct charges *charges, culprit_id fallback);
void charges_clear(struct charges *charges);

/* Over many stalls. Past MOST_TALLIES, newcomers of one cause share "(others)". */
struct tallies {
	struct tally {
		culprit_id culprit;
		int64_t stalls, lost_ns, worst_ns;
	} * items;
	size_t count;
};

void tallies_add(struct tallies *tallies, struct culprits *culprits, struct tally more);
/* Adds each of from, as it is known once functions are named. */
void tallies_merge(struct tallies *into, struct culprits *culprits, const struct tallies *from);
/* Joins those that naming showed to be the same, and puts the most time lost first. */
void tallies_rank(struct tallies *tallies, struct culprits *culprits);
json_t *tally_json(const struct tally *tally, const struct culprits *culprits);
void tallies_free(struct tallies *tallies);
#define auto_tallies CLEANUP(tallies_free)
