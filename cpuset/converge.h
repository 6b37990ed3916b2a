/* From a placed spec to a machine that matches it, or to one that is as it was. */
#pragma once

#include "cpuset/journal/change.h"
#include "cpuset/journal/state.h"
#include "cpuset/plan/assess.h"

#define UNCHANGED " Nothing was changed."

struct convergence {
	struct outcome outcome;
	struct strings steps;	 /* that it set out to run, in words */
	struct strings mended;	 /* the drift that it found */
	bool gathered;		 /* among that were misplaced threads */
	struct assessment final; /* of the machine afterwards */
};

/*
 * state is open for writing, and spec is no part of it. On failure the spec that was in force is
 * so again, and the error says how that went.
 */
int converge(struct state *state, const struct spec *spec, struct convergence *convergence,
	     struct error *error);
/* For the spec in force, as its programs stand now. It mends all it can, and never turns back. */
int converge_repair(struct state *state, const struct spec *spec, struct convergence *convergence,
		    struct error *error);
/* Only sees to the threads of the spec in force, which is many times quicker. */
int converge_threads(struct state *state, struct error *error);
/* After a failure: puts previous back in force, and adds to error how that went. Gives -1. */
int converge_back(struct state *state, struct spec *previous, struct error *error);
/* Undoes what a crash or a dead command left behind. 1 if there was any. converge does this too. */
int converge_clear_stale(struct state *state, struct strings *warnings, struct error *error);
/* Fills in steps and final as converge would begin, and changes nothing. */
int converge_dry_run(const struct state *state, const struct spec *spec,
		     struct convergence *convergence, struct error *error);
/* For a spec that only lacks partitions. It goes on past failures, and never turns back. */
int converge_down(struct state *state, const struct spec *spec, struct outcome *outcome,
		  struct error *error);
/*
 * It needs only the journal, and can be repeated from any point. It goes on past failures, and
 * keeps the journal if there were any.
 */
int undo_everything(struct state *state, struct outcome *outcome, struct error *error);
void convergence_free(struct convergence *convergence);
#define auto_convergence CLEANUP(convergence_free)
