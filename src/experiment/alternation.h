/* The one runner of trials: round after round, each side once, so that drift hits all alike. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "result/statistics.h"

struct trial_turn {
	size_t side;
	size_t round;
	double fraction; /* of the work that is done */
	/* The sides whose turns follow, unless the time runs out. */
	const size_t *following;
	size_t following_count;
};

/* Runs one trial and sets its figure. 1 when it has run, 0 if it was stopped, -1 on failure. */
typedef int trial_function(void *context, struct trial_turn turn, double *figure,
			   struct error *error);

struct alternation {
	size_t sides; /* each is compared with side 0 */
	trial_function *trial;
	void *context;
	uint64_t seed;	    /* of each round's order */
	bool rotates;	    /* instead, each round starts one side further on */
	size_t first_round; /* its number, where this carries on from earlier rounds */
	size_t most_rounds;
	int64_t budget_ns;	   /* no round starts later; 0 for no limit */
	size_t rounds_past_budget; /* this many run all the same */
	/* It ends once side 1's interval spans less than this share of its ratio; 0 for never. */
	double tight_width;
	size_t rounds_before_tight;
	/* In place of that test, where a trial gives several figures; or NULL. */
	bool (*is_tight)(void *context);
	/* Asked after each round, whatever the budget; or NULL. */
	bool (*must_stop)(void *context);
};

struct rounds {
	size_t sides;
	size_t count; /* of whole rounds */
	struct {
		double *items; /* by round, then side */
		size_t count;
	} figures;
	bool converged, interrupted;
};

int alternation_run(const struct alternation *alternation, struct rounds *rounds,
		    struct error *error);
/* Of a side over side 0. Its interval allows for all the sides. */
struct ratio rounds_ratio(const struct rounds *rounds, size_t side);
/* It asks how wide the interval is, and never whether it has left 1: that would invent changes. */
bool ratio_is_tight(struct ratio ratio, double tight_width);
/* As a result holds it. */
json_t *paired_ratio_json(struct ratio ratio, size_t pairs);
void rounds_free(struct rounds *rounds);
#define auto_rounds CLEANUP(rounds_free)
