/* What status tells of a partition's rules. */
#pragma once

#include "cpuset/plan/threads.h"

/* Each rule, with the threads that it has placed. survey is NULL for a spec that is not up. */
json_t *rules_json(const struct partition *partition, const struct thread_survey *survey);
/* Whether every thread of a partition has what its rule says. */
bool rules_hold(const struct thread_survey *survey, const char *name);
/* What a user would not expect of them, though it is no drift. */
void remark_on_rules(const struct thread_survey *survey, struct strings *remarks);
