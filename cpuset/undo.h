/* Teardown. It needs only the journal, and can be repeated from any point. */
#pragma once

#include "cpuset/change.h"

/* Goes on past failures, and keeps the journal if there were any. */
int undo_journal(struct journal *journal, struct outcome *outcome, struct error *error);
/* 1 if something was undone, 0 if nothing was up. With an owner, only what that process set up. */
int teardown(pid_t owner, struct outcome *outcome, struct error *error);
