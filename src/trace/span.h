/* A stretch of time on CLOCK_MONOTONIC. */
#pragma once

#include "base/common.h"

struct span {
	int64_t start_ns, end_ns;
};

static inline int64_t span_length(struct span span)
{
	return span.end_ns - span.start_ns;
}

/* Negative if they lie apart. */
static inline int64_t span_overlap(struct span left, struct span right)
{
	return MIN(left.end_ns, right.end_ns) - MAX(left.start_ns, right.start_ns);
}
