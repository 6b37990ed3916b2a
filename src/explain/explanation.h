/* The result of explain: what a session found, what it missed, and what to do. */
#pragma once

#include "explain/felt.h"
#include "explain/session.h"
#include "explain/spikes.h"

/* Fails if --threads matched none. */
int explanation_check(const struct explain_session *session, struct error *error);
/* It uses up the ended session's distributions. spikes is NULL if there are none to be had. */
json_t *explanation_of(struct explain_session *session, struct spikes *spikes);

/* Parts of it, which a log and an experiment have too. Only the worst freezes have their stacks. */
void result_describe_watch(json_t *result, const struct explain_session *session);
json_t *freeze_json(struct felt_freeze *felt, const struct explain_session *session, bool is_worst);
/* It ranks the tallies, and gives the most costly. */
json_t *causes_json(struct tallies *tallies, struct culprits *culprits, size_t most);
