/*
 * Prints, as JSON, the estimate and interval that quietcore gives to paired trials.
 *   paired COMPARISONS [RATIO...]
 */
#include "base/alloc.h"
#include "base/units.h"
#include "result/change.h"

#include <math.h>

#define MOST_COMPARISONS 1000

int main(int argc, char **argv)
{
	int64_t comparisons;
	struct error error;

	if (argc < 2 || parse_integer(argv[1], 1, MOST_COMPARISONS, &comparisons, &error) < 0) {
		fputs("paired: give the number of comparisons, and then the ratios.\n", stderr);
		return 2;
	}
	size_t count = (size_t)argc - 2;
	auto_free double *ratios = must_alloc(count + 1, sizeof(*ratios));

	for (size_t i = 0; i < count; i++) {
		char *end;

		ratios[i] = strtod(argv[i + 2], &end);
		if (*end || !isfinite(ratios[i]) || ratios[i] <= 0) {
			fprintf(stderr, "paired: '%s' is no ratio.\n", argv[i + 2]);
			return 2;
		}
	}
	auto_json *answer = ratio_to_json(ratio_estimate(ratios, count, (size_t)comparisons));

	json_put(answer, "fewest_pairs",
		 json_count((int64_t)fewest_pairs_for((size_t)comparisons)));
	return json_dumpf(answer, stdout, 0) < 0;
}
