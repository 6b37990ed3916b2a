#include "result/statistics.h"

#include "base/alloc.h"

#include <math.h>

#define TAIL 0.025

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double median(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), ascending);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int64_t signed_rank_cut(size_t count)
{
	/* The distribution is symmetric, so the cut lies in its lower half. */
	size_t middle = count * (count + 1) / 4;
	/* The chance of each rank sum, when every sign is the toss of a coin. */
	auto_free double *chance = must_alloc(middle + 1, sizeof(*chance));
	int64_t cut = -1;

	chance[0] = 1;
	for (size_t rank = 1; rank <= count; rank++) {
		size_t highest = MIN(middle, rank * (rank + 1) / 2);

		for (size_t sum = highest; sum >= rank; sum--)
			chance[sum] = (chance[sum] + chance[sum - rank]) / 2;
		for (size_t sum = 0; sum < rank && sum <= highest; sum++)
			chance[sum] /= 2;
	}
	double tail = chance[0];

	while (tail <= TAIL)
		tail += chance[++cut + 1];
	return cut;
}

struct ratio ratio_estimate(const double *ratios, size_t count)
{
	auto_free double *means = must_alloc(count * (count + 1) / 2, sizeof(*means));
	int64_t cut = signed_rank_cut(count);
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		for (size_t j = i; j < count; j++)
			means[total++] = log(ratios[i] * ratios[j]) / 2;
	double estimate = exp(median(means, total));

	if (cut < 0)
		return (struct ratio){estimate, NAN, NAN};
	return (struct ratio){estimate, exp(means[cut]), exp(means[total - 1 - (size_t)cut])};
}
