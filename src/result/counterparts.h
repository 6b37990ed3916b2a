/* Which series of one result stands for which of another. */
#pragma once

#include "result/result.h"

struct series_pairs {
	struct series_pair {
		const json_t *before, *after;
	} * items;
	size_t count;
};

/* Adds a pair for each series of after that has a counterpart. The series are lent. */
void find_counterparts(const json_t *before, const json_t *after, struct series_pairs *pairs);
