/* From a copy of a stack to the names of its functions. Only the unwinder's process may use this.
 */
#pragma once

#include "base/strings.h"
#include "trace/stacks/samples.h"

#include <limits.h>

/* A file that is being read, so that it can be blamed if the reader dies of it. */
struct suspect {
	dev_t device;
	ino_t inode; /* 0 if there is none */
	char path[PATH_MAX];
};

struct suspects {
	struct suspect *items;
	size_t count;
};

/* Set the first two. */
struct unwinding {
	struct suspect *reading;
	const struct suspects *shunned;
	struct strings notes; /* for the caller to take away */
	struct {
		struct code_file **items;
		size_t count;
	} files;
	struct {
		struct address_space **items; /* the one used last comes first */
		size_t count;
	} spaces;
};

/* The sample has pages of its stack. One that is SAMPLE_ASLEEP has only those two registers. */
void unwind(struct unwinding *unwinding, const struct raw_sample *raw, size_t pages,
	    struct unwound_sample *sample);
/* Fills in a sample of a thread that sleeps now, and gives its pages. 0 if it does not sleep. */
size_t sample_sleeper(pid_t tid, struct raw_sample *raw);
