#include "import/count_shape.h"

#include "base/alloc.h"
#include "import/number.h"
#include "import/words.h"

#include <math.h>

/* A histogram's rarest bucket is seldom above this, and its fullest seldom below that. */
#define RARE_COUNT 2
#define FEWEST_IN_PEAK 20
/* One slow sample stands alone, but a peak has a neighbour this many times the lowest. */
#define SHOULDER_FACTOR 5
/* rtla has at least 10 buckets, and then its overflow. */
#define FEWEST_ROWS_ABOVE_TOTAL 11

/* How a column goes up and down. */
struct outline {
	double lowest, peak, shoulder;
	double sum, travel; /* travel adds up the steps from row to row */
	size_t zeros;
};

static void take_values(const struct grid *grid, size_t column, struct numbers *values)
{
	for_each_item(row, grid) {
		const char *cell = cells_get(&row->cells, column);
		struct number number;

		/* Not a comment, nor a row such as "Total,10000". */
		if (row->numbers < MIN(grid->width, 2))
			continue;
		if (number_parse_either(cell, &number))
			*LIST_ADD(values) = number.value;
	}
}

static struct outline outline_of(const struct numbers *values)
{
	struct outline outline = {.lowest = INFINITY};

	for (size_t i = 0; i < values->count; i++) {
		double value = values->items[i];
		double before = i ? values->items[i - 1] : 0;
		double after = i + 1 < values->count ? values->items[i + 1] : 0;

		if (value > outline.peak) {
			outline.peak = value;
			outline.shoulder = fmax(before, after);
		}
		outline.lowest = fmin(outline.lowest, value);
		outline.sum += value;
		outline.travel += i ? fabs(value - before) : 0;
		outline.zeros += value == 0;
	}
	return outline;
}

static bool is_humped(const struct numbers *values)
{
	struct outline outline = outline_of(values);
	double base = fmax(outline.lowest, 1);

	if (values->count < FEWEST_ROWS_TO_TELL)
		return false;
	/* The buckets in sight may all lie below the shortest sample. */
	if (outline.peak == 0)
		return values->count >= 100;
	if (outline.peak < FEWEST_IN_PEAK * base)
		return false;
	double ends = values->items[0] + values->items[values->count - 1];
	bool has_one_hump = outline.travel <= 2 * outline.peak - ends;
	bool has_few_humps = outline.travel <= 4 * outline.peak && outline.lowest <= RARE_COUNT;

	if (outline.shoulder >= SHOULDER_FACTOR * base && (has_one_hump || has_few_humps))
		return true;
	if (outline.zeros >= FEWEST_ROWS_TO_TELL && 2 * outline.travel <= outline.sum)
		return true;
	return 2 * outline.zeros >= values->count && outline.peak >= 5 * FEWEST_IN_PEAK;
}

static bool has_own_total(const struct numbers *values)
{
	bool has_zero = false;
	double sum = 0;

	/* A minimum, an average and a maximum follow the total. */
	for (size_t i = 0; i + 3 < values->count; i++) {
		double value = values->items[i];
		bool figures_follow = values->items[i + 1] <= values->items[i + 2] &&
				      values->items[i + 2] <= values->items[i + 3];
		bool counts_precede =
			i >= FEWEST_ROWS_ABOVE_TOTAL && has_zero && sum >= 5 * FEWEST_IN_PEAK;

		if (counts_precede && value == sum && figures_follow)
			return true;
		has_zero |= value == 0;
		sum += value;
	}
	return false;
}

static bool is_distinct(const struct numbers *values)
{
	for (size_t i = 0; i < values->count; i++)
		for (size_t j = 0; j < i; j++)
			if (values->items[i] == values->items[j])
				return false;
	return true;
}

struct count_shape count_shape_of(const struct grid *grid, size_t column)
{
	struct count_shape shape = {.is_whole = true, .is_constant = true, .rises = true};
	struct numbers values = {0};

	take_values(grid, column, &values);
	shape.rows = values.count;
	shape.counts_rows = values.count > 1 && values.items[0] <= 1;
	for (size_t i = 0; i < values.count; i++) {
		double value = values.items[i];

		shape.is_whole &= value >= 0 && value == floor(value);
		if (i == 0)
			continue;
		shape.is_constant &= value == values.items[i - 1];
		shape.rises &= value > values.items[i - 1];
		shape.counts_rows &= value == values.items[i - 1] + 1;
	}
	shape.is_distinct = is_distinct(&values);
	shape.is_humped = shape.is_whole && is_humped(&values);
	shape.has_own_total = shape.is_whole && has_own_total(&values);
	free(values.items);
	return shape;
}

static bool parse_range(const char *text, double *low, double *high)
{
	text += strspn(text, " \t\"");
	char opening = *text;
	bool has_brackets = opening == '[' || opening == '(';
	char *end;

	text += has_brackets;
	*low = strtod(text, &end);
	if (end == text)
		return false;
	text = end + strspn(end, " ");
	if (*text != (has_brackets ? ',' : '-'))
		return false;
	text += 1 + (text[1] == '>');
	*high = strtod(text, &end);
	/* "[1, 2]" is a list. */
	if (end == text || (opening == '[' && *end != ')'))
		return false;
	return *high >= *low;
}

bool rows_are_ranges(const struct grid *grid)
{
	double last_high = NAN;
	size_t adjoining = 0;

	for_each_item(row, grid) {
		double low, high;

		if (!parse_range(row->text, &low, &high))
			continue;
		adjoining += low == last_high || low == last_high + 1;
		last_high = high;
	}
	return adjoining + 1 >= FEWEST_ROWS_TO_TELL;
}
