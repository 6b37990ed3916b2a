/* Ctrl-C and its like, noted so that a command can end where that is safe. */
#pragma once

#include "base/common.h"

/* From here on Ctrl-C, SIGTERM and SIGHUP are only counted. */
void interrupts_catch(void);
/* How many have come so far. A wait ends if that changes: earlier ones were for someone else. */
int interrupts_count(void);
bool interrupted(void);
