/* Of all threads' freezes, those that the program's users felt, each once. */
#pragma once

#include "explain/diagnosis.h"

struct felt_freeze {
	const struct freeze *freeze;
	struct diagnosis diagnosis;
	struct stacks stacks;
	int64_t threads; /* that it froze; 0 if it is part of another */
};

struct felt_freezes {
	struct felt_freeze *items; /* longest first */
	size_t count;
};

/* Call it once functions and samples are named. The caller frees the items. */
struct felt_freezes felt_freezes_of(struct freezes *freezes, const struct thread_table *threads,
				    const struct samples *samples);
