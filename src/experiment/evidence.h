/* What the rounds of experiment adopt have measured, and what follows from that. It is pure. */
#pragma once

#include "experiment/alternation.h"

enum trial_side {
	SIDE_FREE,
	SIDE_ISOLATED,
	TRIAL_SIDES
};

/* One figure, round by round. Each value is above 0. */
struct gauge {
	struct values sides[TRIAL_SIDES];
};

struct evidence {
	size_t rounds;		  /* that are whole */
	const struct gauge *lost; /* nanoseconds a second */
	const struct gauge *work; /* more is better */
	struct {
		const struct gauge *items; /* less is better */
		size_t count;
	} probe;
	bool work_is_output; /* and not only a sign of it, so that more of it is a gain by itself */
};

enum trial_outcome {
	OUTCOME_UNCLEAR,
	OUTCOME_HELPS,
	OUTCOME_HARMS,
};

struct judgement {
	enum trial_outcome outcome;
	const char *reason; /* a clause */
};

/* Isolated over free. Its interval allows for all the figures, once there are rounds enough. */
struct ratio evidence_ratio(const struct evidence *evidence, const struct gauge *gauge);
size_t evidence_fewest_rounds(const struct evidence *evidence);
/* Whether every isolated trial so far has been far worse than every free one. */
bool evidence_suggests_harm(const struct evidence *evidence);
/* So plain that it may be asked after every round. */
bool evidence_shows_harm(const struct evidence *evidence);
struct judgement evidence_judge(const struct evidence *evidence);
/* Whether a large difference is in sight, which as many rounds again may well settle. */
bool evidence_wants_more(const struct evidence *evidence);
void gauge_free(struct gauge *gauge);
