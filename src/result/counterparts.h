/* Which series of one result stands for which of another. */
#pragma once

#include "result/result.h"

struct series_pairs {
	struct series_pair {
		const json_t *before, *after;
	} * items;
	size_t count;
};

/*
 * Adds a pair for each series, or metric, of after that has a counterpart. They are lent. The
 * labels of those that have none go to the report's new_series and gone_series.
 */
void find_counterparts(const json_t *before, const json_t *after, struct series_pairs *pairs,
		       json_t *report);
