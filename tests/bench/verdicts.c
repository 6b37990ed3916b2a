/* Prints the verdicts' error rates, in percent, on each shape of seeded noise. */
#include "../unit/noise.h"

#define TRIES 1000

static void show(const struct shape *shape, const char *figure, int count)
{
	printf("%s\t%s\t%.1f\n", shape->name, figure, 100.0 * count / TRIES);
}

int main(void)
{
	for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
		show(shape, "100 samples", count_false_changes(shape, 100, TRIES));
		show(shape, "1,000 samples", count_false_changes(shape, 1000, TRIES));
		show(shape, "10,000 samples", count_false_changes(shape, 10000, TRIES));
		show(shape, "stopped pairs", count_misses(shape, stopping_plan(shape), 1, TRIES));
		show(shape, "8 tunes", count_misses(shape, tuning_plan, 1, TRIES));
		show(shape, "8 rounds", count_outcomes(shape, 8, true, 1, TRIES));
		show(shape, "12 rounds", count_outcomes(shape, 12, true, 1, TRIES));
		show(shape, "60 rounds", count_outcomes(shape, 60, true, 1, TRIES));
		show(shape, "doubled p99", count_doublings_found(shape, TRIES));
		show(shape, "gap", count_gaps_passed(shape, TRIES));
		/* These shapes are not those of runs, and show where few samples reach their limit.
		 */
		show(shape, "10 samples", count_false_changes(shape, 10, TRIES));
		show(shape, "30 samples", count_false_changes(shape, 30, TRIES));
		show(shape, "doubled samples", count_slow_runs_found(shape, TRIES));
	}
	for (const struct shape *shape = run_shapes; shape < run_shapes + COUNT_OF(run_shapes);
	     shape++) {
		show(shape, "10 runs", count_false_changes(shape, 10, TRIES));
		show(shape, "30 runs", count_false_changes(shape, 30, TRIES));
		show(shape, "doubled runs", count_slow_runs_found(shape, TRIES));
		show(shape, "gap", count_gaps_passed(shape, TRIES));
	}
	return 0;
}
