/* How plan, setup, status and teardown show what they know. */
#pragma once

#include "cpuset/change.h"
#include "cpuset/health.h"

void print_layout(const struct layout *layout);
void print_intruders(const struct health *health);
void print_changes(const char *verb, const struct outcome *outcome);
/* Its warnings, failures and what was kept, on stderr. */
void tell_outcome(const struct outcome *outcome);
json_t *partition_json(const struct partition *partition, const struct health *health);
json_t *outcome_json(const struct outcome *outcome);
