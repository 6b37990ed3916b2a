/* Runs this program again as root: detached from us, after an upgrade, or from a unit. */
#pragma once

#include "base/error.h"

enum detached_stderr {
	WITH_STDERR,
	WITHOUT_STDERR /* for one that may stay long: a reader of ours would wait for it */
};

/*
 * Starts a process that outlives us, and whatever kills us. name is its argv[0], and input its
 * standard input.
 */
int detach_self(const char *name, const char *argument, int input, enum detached_stderr errors,
		struct error *error);
/* The first thing that the new process does. */
void settle_detached(const char *name);

/* Where this program is installed. NULL once it has been replaced or removed. */
char *own_program(void);
/* Whether root alone can have written the file at an absolute path, or can put another there. */
bool program_is_roots(const char *path);
