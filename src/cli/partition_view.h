/* How plan, setup, status and teardown show what they know. */
#pragma once

#include "session/session.h"

void print_layout(const struct layout *layout);
void print_intruders(const struct health *health);
void print_changes(const char *verb, const struct outcome *outcome);
/* Its warnings, failures and what was kept, on stderr. */
void tell_outcome(const struct outcome *outcome);
json_t *partition_json(const struct partition *partition, const struct health *health);
json_t *outcome_json(const struct outcome *outcome);
/* Tears the session down, and gives status; or -1 if that fails, after telling any earlier error.
 */
int leave_session(struct session *session, int status, struct error *error);
