#include "experiment/workload.h"

#include "base/random.h"

#define LINE_LENGTH (CACHE_LINE_BYTES / sizeof(uint32_t))

static inline int32_t step(uint32_t *element)
{
	*element = 3 * *element + 1;
	return (int32_t)*element;
}

static void fill_ones(uint32_t *array, size_t length)
{
	for (size_t i = 0; i < length; i++)
		array[i] = 1;
}

static int64_t pass_in_order(uint32_t *array, size_t length)
{
	int64_t sum = 0;

	for (size_t i = 0; i < length; i++)
		sum += step(&array[i]);
	return sum;
}

/* Each cache line starts with the number of the next: one random cycle, by Sattolo's shuffle. */
static void fill_cycle(uint32_t *array, size_t length)
{
	size_t lines = length / LINE_LENGTH;
	uint64_t seed = 1;

	fill_ones(array, length);
	for (size_t line = 0; line < lines; line++)
		array[line * LINE_LENGTH] = (uint32_t)line;
	for (size_t line = lines; line-- > 1;) {
		uint32_t *other = &array[random_below(&seed, line) * LINE_LENGTH];
		uint32_t kept = *other;

		*other = array[line * LINE_LENGTH];
		array[line * LINE_LENGTH] = kept;
	}
}

/* It writes too: lines that were only read would stay warm in both cores. */
static int64_t pass_by_chasing(uint32_t *array, size_t length)
{
	uint32_t *line = array;
	int64_t sum = 0;

	for (size_t left = length / LINE_LENGTH; left > 0; left--) {
		sum += step(&line[1]);
		line = &array[line[0] * LINE_LENGTH];
	}
	return sum;
}

const struct workload workload_sequential = {"sequential", fill_ones, pass_in_order};
const struct workload workload_chase = {"chase", fill_cycle, pass_by_chasing};
