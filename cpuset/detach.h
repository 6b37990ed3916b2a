/* Starts this program again as a process that outlives us, and whatever kills us. */
#pragma once

#include "base/common.h"

enum detached_stderr {
	WITH_STDERR,
	WITHOUT_STDERR /* for one that may stay long: a reader of ours would wait for it */
};

/* name is its argv[0], and input its standard input. False if it could not be started. */
bool detach_self(const char *name, const char *argument, int input, enum detached_stderr errors);
/* The first thing that the new process does. */
void settle_detached(const char *name);
