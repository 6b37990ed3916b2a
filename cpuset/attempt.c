#include "cpuset/attempt.h"

#include "cpuset/apply.h"
#include "cpuset/vigil.h"
#include "spec/stored.h"

static void record_intent(struct journal *journal, const struct spec *spec,
			  const struct ledger *ledger)
{
	const struct spec *latest = &ledger->in_force;

	if (ledger->phase != LEDGER_READY)
		latest = &ledger->unfinished;
	if (!spec->count && ledger->phase != LEDGER_UNDOING)
		journal_add(journal, RECORD_UNDOING, NULL);
	if (spec->count && !spec_equal(spec, latest))
		records_add_spec(&journal->records, spec);
	for_each_item(claim, &ledger->claims)
		if (!claim->journalled)
			claim_record(claim, &journal->records);
}

static int attempt(struct state *state, const struct spec *spec, struct assessment *assessment,
		   bool undoing, struct outcome *outcome, struct error *error)
{
	auto_cpus cpus_t *reserved = spec_reserved(spec);
	auto_id_set struct id_set bound_threads = {0};
	struct change change = {
		.hierarchy = &state->hierarchy,
		.journal = &state->journal,
		.ledger = &assessment->survey.ledger,
		.spec = spec,
		.reserved = reserved,
		.began = task_ticks_now(),
		.undoing = undoing,
		.outcome = outcome,
		.bound_threads = &bound_threads,
	};

	record_intent(&state->journal, spec, change.ledger);
	if (assessment->survey.support == SUPPORT_NONE && !change.ledger->is_fenced)
		journal_add(&state->journal, RECORD_FENCED, NULL);
	int status = change_commit(&change, error);

	if (status == 0)
		status = apply_steps(&change, &assessment->difference.steps, error);
	state_refresh(state);
	vigils_start(&state->hierarchy, spec, &outcome->lingering);
	return status;
}

int attempt_change(struct state *state, const struct spec *spec, struct assessment *assessment,
		   struct outcome *outcome, struct error *error)
{
	return attempt(state, spec, assessment, false, outcome, error);
}

void attempt_undo(struct state *state, const struct spec *spec, struct assessment *assessment,
		  struct outcome *outcome)
{
	size_t claims_before = assessment->survey.ledger.claims.count;
	struct error in_outcome;

	attempt(state, spec, assessment, true, outcome, &in_outcome);
	/* Giving a unit its CPUs back makes systemd write a file, which must go as well. */
	if (assessment->survey.ledger.claims.count == claims_before)
		return;
	assess(state, spec, SURVEY_NEEDED, assessment);
	attempt(state, spec, assessment, true, outcome, &in_outcome);
}
