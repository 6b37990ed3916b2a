/* What a watch could not see, and what would let it. */
#pragma once

#include "explain/session.h"

/* The result has its freezes, series and causes already. */
void explanation_notes(const json_t *result, const struct explain_session *session,
		       struct strings *notes);
/* The same for the result of --follow, whose session may still be running. */
void log_notes(const json_t *result, const struct explain_session *session, struct strings *notes);
