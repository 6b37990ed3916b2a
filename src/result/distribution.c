#include "result/distribution.h"

#include "base/alloc.h"

static uint32_t *counter_at(uint32_t **pages, size_t index)
{
	uint32_t **page = &pages[index / DISTRIBUTION_PAGE];

	if (!*page)
		*page = must_alloc(DISTRIBUTION_PAGE, sizeof(**page));
	return &(*page)[index % DISTRIBUTION_PAGE];
}

static int64_t count_at(const struct distribution *distribution, size_t index)
{
	const uint32_t *low = distribution->pages[index / DISTRIBUTION_PAGE];
	const uint32_t *high = distribution->carries[index / DISTRIBUTION_PAGE];
	int64_t count = low ? low[index % DISTRIBUTION_PAGE] : 0;

	if (high)
		count += (int64_t)high[index % DISTRIBUTION_PAGE] << 32;
	return count;
}

static void add_count(struct distribution *distribution, size_t index, int64_t count)
{
	count += count_at(distribution, index);
	*counter_at(distribution->pages, index) = (uint32_t)count;
	if (count >> 32)
		*counter_at(distribution->carries, index) = (uint32_t)(count >> 32);
}

void distribution_add(struct distribution *distribution, int64_t value_ns)
{
	slot_add(&distribution->totals, value_ns);
	add_count(distribution, histogram_index(value_ns), 1);
}

void distribution_merge(struct distribution *into, const struct distribution *from)
{
	slot_merge(&into->totals, &from->totals);
	for (size_t page = 0; page < COUNT_OF(from->pages); page++) {
		size_t first = page * DISTRIBUTION_PAGE;

		for (size_t i = 0; from->pages[page] && i < DISTRIBUTION_PAGE; i++)
			add_count(into, first + i, count_at(from, first + i));
	}
}

/* Each bucket that it gives joins width of ours, a power of two. */
static json_t *buckets_json(const struct distribution *distribution, size_t width)
{
	json_t *buckets = json_array();

	for (size_t first = 0; first < HISTOGRAM_BUCKETS; first += width) {
		int64_t count = 0;

		if (!distribution->pages[first / DISTRIBUTION_PAGE])
			continue;
		for (size_t index = first; index < first + width; index++)
			count += count_at(distribution, index);
		if (count)
			json_push(buckets,
				  histogram_bucket(histogram_lowest(first),
						   histogram_highest(first + width - 1), count));
	}
	return buckets;
}

void series_put_distribution(json_t *series, const struct distribution *distribution,
			     size_t most_buckets)
{
	struct slot_figures figures = slot_figures(&distribution->totals);
	json_t *buckets = buckets_json(distribution, 1);

	for (size_t width = 2; json_array_size(buckets) > most_buckets; width *= 2) {
		if (width > DISTRIBUTION_PAGE)
			break;
		json_decref(buckets);
		buckets = buckets_json(distribution, width);
	}
	json_t *histogram = json_pack("{s:o}", "buckets", buckets);

	series_set_distribution(series, histogram, figures.min, figures.mean, figures.max);
}

void distribution_free(struct distribution *distribution)
{
	for (size_t i = 0; i < COUNT_OF(distribution->pages); i++) {
		free(distribution->pages[i]);
		free(distribution->carries[i]);
	}
	*distribution = (struct distribution){0};
}
