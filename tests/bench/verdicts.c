/* Prints the verdicts' error rates, in percent, on each shape of seeded noise. */
#include "../unit/noise.h"

#define TRIES 1000

int main(void)
{
	for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
		int counts[] = {
			count_false_changes(shape, 100, TRIES),
			count_false_changes(shape, 1000, TRIES),
			count_false_changes(shape, 10000, TRIES),
			count_misses(shape, stopping_plan(shape), 1, TRIES),
			count_misses(shape, tuning_plan, 1, TRIES),
			count_doublings_found(shape, TRIES),
		};

		printf("%s", shape->name);
		for (size_t i = 0; i < COUNT_OF(counts); i++)
			printf("\t%.1f", 100.0 * counts[i] / TRIES);
		putchar('\n');
	}
	return 0;
}
