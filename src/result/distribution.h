/* A histogram that takes memory only for the magnitudes that occur, so each thread can have one. */
#pragma once

#include "result/result.h"

#define DISTRIBUTION_PAGE (1 << HISTOGRAM_PRECISION_BITS)

/* All zeros is an empty one. */
struct distribution {
	struct slot totals;
	uint32_t *pages[HISTOGRAM_BUCKETS / DISTRIBUTION_PAGE];
	uint32_t *carries[HISTOGRAM_BUCKETS / DISTRIBUTION_PAGE]; /* the counts' upper halves */
};

void distribution_add(struct distribution *distribution, int64_t value_ns);
void distribution_merge(struct distribution *into, const struct distribution *from);
/* Sets a series' samples, latency_ns and histogram. To fit most_buckets, neighbours are joined. */
void series_put_distribution(json_t *series, const struct distribution *distribution,
			     size_t most_buckets);
void distribution_free(struct distribution *distribution);
