/* drifting STEPS PERCENT: fixed work, on a machine whose speed seems to drift by PERCENT. */
#include "base/units.h"

#include <math.h>

#define PERIOD_NS (13 * NS_PER_S)

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	double phase = (double)(monotonic_ns() % PERIOD_NS) / PERIOD_NS;
	double slowness = 1 + strtod(argv[2], NULL) / 100 * fabs(2 * phase - 1);
	int64_t steps = (int64_t)(strtod(argv[1], NULL) * slowness);
	volatile double result;
	double value = 1;

	for (int64_t step = 0; step < steps; step++)
		value = value * 0.999 + 0.5;
	result = value;
	return result < 0;
}
