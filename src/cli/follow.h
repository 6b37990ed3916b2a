/* explain --follow: its log on stdout, and its files, none of which may hold up another. */
#pragma once

#include "cli/emit.h"
#include "explain/session.h"

/* The session is ready to begin. Runs until it ends or is interrupted, and gives the exit status.
 */
int follow(struct explain_session *session, const struct outputs *outputs, int64_t every_ns,
	   struct error *error);
