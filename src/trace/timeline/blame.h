/* Who took a stretch of one thread's time, by its timeline. */
#pragma once

#include "trace/timeline/timeline.h"

struct blame {
	struct charges charges; /* they add up to the stretch */
	/* The task that it waited for longest, if any, and from the first such wait to the last. */
	struct holder holder;
	struct span held;
	struct charges upstream; /* what held that one up meanwhile */
	int64_t holder_slept_ns;
};

/* Its own code is included. What the timeline has forgotten is left out. */
void blame_timeline(const struct thread_timeline *timeline, struct span span,
		    struct charges *charges);
void blame_span(const struct thread_timeline *timeline, struct span span, struct blame *blame);
void blame_mark(const struct blame *blame, struct culprits *culprits);
/* A lock's holder that is preempted makes the lock look guilty. */
void blame_upstream(const struct thread_timeline *waiter, const struct thread_timeline *holder,
		    struct blame *blame);
