/* --isolate: partitions for one command, beside whatever else is up. */
#pragma once

#include "session/session.h"

/* Chooses the CPUs, and keeps the lock so that no other command takes them. It changes nothing. */
int isolate_reserve(struct session *session, struct error *error);
/* For a command that sets up only much later. The CPUs may be gone by then. */
void isolate_unlock(struct session *session);
int isolate_set_up(struct session *session, struct error *error);
/* Gives our partitions this tune and no other; NULL for none. */
int isolate_retune(struct session *session, const char *tune, struct error *error);
int isolate_tear_down(struct session *session, struct error *error);
