/* A log-linear histogram of nanoseconds: exact below 256, then buckets under 0.8% wide. */
#pragma once

#include "base/common.h"

#define HISTOGRAM_PRECISION_BITS 7
/* Enough for any int64_t, so there is no overflow bucket. */
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_PRECISION_BITS) << HISTOGRAM_PRECISION_BITS)

struct histogram {
	int64_t counts[HISTOGRAM_BUCKETS];
};

static inline size_t histogram_index(int64_t value)
{
	uint64_t bits = (uint64_t)value;
	int shift = 63 - HISTOGRAM_PRECISION_BITS -
		    __builtin_clzll(bits | UINT64_C(1) << HISTOGRAM_PRECISION_BITS);

	return ((size_t)shift << HISTOGRAM_PRECISION_BITS) + (bits >> shift);
}

static inline int histogram_shift(size_t index)
{
	return MAX((int)(index >> HISTOGRAM_PRECISION_BITS) - 1, 0);
}

static inline int64_t histogram_lowest(size_t index)
{
	int shift = histogram_shift(index);

	return (int64_t)((index - ((size_t)shift << HISTOGRAM_PRECISION_BITS)) << shift);
}

static inline int64_t histogram_highest(size_t index)
{
	return histogram_lowest(index) + ((INT64_C(1) << histogram_shift(index)) - 1);
}
