/* One run through the steps of an assessment. */
#pragma once

#include "cpuset/assess.h"
#include "cpuset/outcome.h"

/* Journals the spec and what the survey saw, and runs the steps up to the first failure. */
int attempt_change(struct state *state, const struct spec *spec, struct assessment *assessment,
		   struct outcome *outcome, struct error *error);
/* The same for steps that only give back. It goes on past failures, which go to the outcome. */
void attempt_undo(struct state *state, const struct spec *spec, struct assessment *assessment,
		  struct outcome *outcome);
