/* The memory-bound work that the migrate experiment times. */
#pragma once

#include "base/common.h"

#define CACHE_LINE_BYTES 64

struct workload {
	const char *name;
	void (*fill)(uint32_t *array, size_t length);
	/* One pass; gives what it adds to the checksum. */
	int64_t (*pass)(uint32_t *array, size_t length);
};

extern const struct workload workload_sequential, workload_chase;
