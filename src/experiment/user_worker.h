/* The user's own program as an experiment's worker. */
#pragma once

#include "experiment/scenario.h"

/* Runs it once, and adds its samples to the scenario. 1 when it has run, 0 if it was stopped. */
int user_worker_run(const struct programs *programs, struct scenario *scenario,
		    const struct progress *progress, struct notes *notes, struct error *error);
