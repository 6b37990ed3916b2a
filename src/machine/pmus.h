/* The performance monitoring units of the cores. A hybrid CPU has one for each kind of core. */
#pragma once

#include "base/common.h"

#define MOST_CORE_KINDS 8

struct core_pmus {
	uint32_t types[MOST_CORE_KINDS]; /* as perf_event_open numbers them */
	size_t count;			 /* 0 where all cores are alike */
};

struct core_pmus hybrid_pmus_read(const char *root);
