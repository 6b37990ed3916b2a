/* One run through the steps of an assessment. */
#pragma once

#include "cpuset/assess.h"
#include "cpuset/outcome.h"

enum attempt_kind {
	ATTEMPT_CHANGE, /* stops at the first failure */
	ATTEMPT_UNDO,	/* goes on past failures, which it leaves in the outcome */
};

/* Journals the spec and what the survey saw, and then runs the steps. */
int attempt(struct state *state, const struct spec *spec, struct assessment *assessment,
	    enum attempt_kind kind, struct outcome *outcome, struct error *error);
