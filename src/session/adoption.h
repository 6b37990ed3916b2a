/*
 * A session whose partition is a running program's, and is switched on and off. While it is off it
 * stays in the spec, so it keeps its CPUs from other partitions, and systemd need not reload.
 */
#pragma once

#include "control/adopt.h"
#include "control/apply.h"
#include "session/session.h"

/* Finds the program and its CPUs, as adopt --dry-run does, and sets the session's worker. */
int adoption_plan(struct session *session, const struct adopt_request *program,
		  struct error *error);
/* From the first call on, the partition goes when the session is torn down, or when we die. */
int adoption_switch(struct session *session, bool is_on, struct error *error);
/* Switches it on for good, as if adopt had made it. */
int adoption_keep(struct session *session, struct error *error);
/* What a spec file needs for the same partition. */
void adoption_spec_lines(const struct session *session, struct strings *lines);
