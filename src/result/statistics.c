#include "result/statistics.h"

#include "base/alloc.h"

#include <math.h>

#define TAIL 0.025
#define NORMAL_QUANTILE 1.959964
#define MOST_PAIRS_EXACT 60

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
	size_t sums = count * (count + 1) / 2;

	if (count > MOST_PAIRS_EXACT)
		return (int64_t)((double)sums / 2 - 0.5 -
				 NORMAL_QUANTILE * sqrt((double)(sums * (2 * count + 1)) / 12));
	/* The chance of each rank sum, when every sign is the toss of a coin. */
	auto_free double *chance = must_alloc(sums + 1, sizeof(*chance));
	int64_t cut = -1;

	chance[0] = 1;
	for (size_t rank = 1; rank <= count; rank++)
		for (size_t sum = sums + 1; sum-- > 0;)
			chance[sum] = (chance[sum] + (sum >= rank ? chance[sum - rank] : 0)) / 2;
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
