#include "import/totals.h"

#include "import/number.h"

#include <math.h>
#include <strings.h>

#define HOW_TO_SETTLE "If every row is a sample, give --rows samples; if not, remove the totals."
/* A sum is often of more digits than the file keeps of each sample. */
#define SUM_TOLERANCE 0.001

enum figure {
	FIGURE_SUM = 1,
	FIGURE_COUNT = 2,
	FIGURE_MEAN = 4,
	FIGURE_MEDIAN = 8,
	FIGURE_MIN = 16,
	FIGURE_MAX = 32,
	FIGURE_OF_PIVOT = FIGURE_SUM | FIGURE_COUNT | FIGURE_MEAN
};

struct total_label {
	const char *word;
	unsigned figures; /* that it may stand for */
};

static const struct total_label labels[] = {
	{"total", FIGURE_OF_PIVOT},
	{"totals", FIGURE_OF_PIVOT},
	{"grand total", FIGURE_OF_PIVOT},
	{"subtotal", FIGURE_OF_PIVOT},
	{"sum", FIGURE_SUM},
	{"average", FIGURE_MEAN},
	{"avg", FIGURE_MEAN},
	{"mean", FIGURE_MEAN},
	{"median", FIGURE_MEDIAN},
	{"count", FIGURE_COUNT},
	{"min", FIGURE_MIN},
	{"max", FIGURE_MAX},
};

/* A total's value, read with one of the decimal marks. */
struct claim {
	unsigned figures;
	double value, ns;
	double rounding_ns; /* half of its last digit */
};

const struct total_label *total_label_of(const struct cells *cells, size_t column)
{
	for (size_t i = 0; i < cells->count; i++) {
		if (i == column || cells->items[i][0] <= '9')
			continue;
		size_t length = strcspn(cells->items[i], ":");

		for (const struct total_label *label = labels; label < labels + COUNT_OF(labels);
		     label++)
			if (strlen(label->word) == length &&
			    strncasecmp(cells->items[i], label->word, length) == 0)
				return label;
	}
	return NULL;
}

void totals_record(struct totals *totals, int64_t sample_ns)
{
	if (totals->is_group_closed) {
		slot_merge(&totals->earlier, &totals->group);
		totals->group = (struct slot){0};
		totals->is_group_closed = false;
	}
	slot_add(&totals->group, sample_ns);
}

int totals_add(struct totals *totals, const struct total_label *label, const char *text,
	       int64_t line, struct error *error)
{
	if (totals->count == MOST_TOTALS)
		return fail_input(error,
				  "more than %d rows are labelled like totals. " HOW_TO_SETTLE,
				  MOST_TOTALS);
	struct total *total = &totals->items[totals->count++];

	*total = (struct total){
		.label = label, .line = line, .above = totals->earlier, .group = totals->group};
	slot_merge(&total->above, &totals->group);
	snprintf(total->text, sizeof(total->text), "%s", text);
	totals->is_group_closed = true;
	return 0;
}

static bool is_near(const struct claim *claim, double ns)
{
	return fabs(claim->ns - ns) <= fmax(claim->rounding_ns, SUM_TOLERANCE * ns);
}

static bool sums_up(const struct claim *claim, const struct slot *samples)
{
	double count = (double)samples->count;
	double sum_ns = (double)samples->sum;
	unsigned fitting = 0;

	if (!samples->count)
		return false;
	if (claim->value == count)
		fitting |= FIGURE_COUNT;
	if (is_near(claim, sum_ns))
		fitting |= FIGURE_SUM;
	if (is_near(claim, sum_ns / count))
		fitting |= FIGURE_MEAN;
	if (fabs(claim->ns - (double)samples->min) < 1)
		fitting |= FIGURE_MIN;
	if (fabs(claim->ns - (double)samples->max) < 1)
		fitting |= FIGURE_MAX;
	return (fitting & claim->figures) != 0;
}

/* At most half of the samples lie on either side of it. */
static bool is_median(const struct claim *claim, const struct series *series, int64_t count)
{
	int64_t below = 0;
	int64_t above = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if ((double)histogram_highest(i) < claim->ns - claim->rounding_ns)
			below += series->histogram.counts[i];
		if ((double)histogram_lowest(i) > claim->ns + claim->rounding_ns)
			above += series->histogram.counts[i];
	}
	return 2 * MAX(below, above) <= count;
}

static bool parse_claim(const struct total *total, char decimal_mark, int64_t unit_ns,
			struct claim *claim)
{
	const char *mark = strchr(total->text, decimal_mark);
	double decimals = mark ? (double)strspn(mark + 1, "0123456789") : 0;
	struct number number;

	if (!number_parse(total->text, decimal_mark, &number))
		return false;
	double scale = (double)number_unit_ns(&number, unit_ns);

	*claim = (struct claim){.figures = total->label->figures,
				.value = number.value,
				.ns = number.value * scale,
				.rounding_ns = scale / pow(10, decimals) / 2};
	return true;
}

static bool is_correct(const struct total *total, const struct series *series, int64_t unit_ns)
{
	struct slot all = series_totals(series);

	for (const char *mark = ".,"; *mark; mark++) {
		struct claim claim;

		if (!parse_claim(total, *mark, unit_ns, &claim))
			continue;
		if (sums_up(&claim, &all) || sums_up(&claim, &total->above))
			return true;
		if (sums_up(&claim, &total->group))
			return true;
		if (claim.figures == FIGURE_MEDIAN && is_median(&claim, series, all.count))
			return true;
	}
	return false;
}

int totals_check(const struct totals *totals, const struct series *series, int64_t unit_ns,
		 struct notes *notes, struct error *error)
{
	for (const struct total *total = totals->items; total < totals->items + totals->count;
	     total++) {
		if (is_number(total->text) && !is_correct(total, series, unit_ns))
			return fail_input(error,
					  "line %" PRId64 " is labelled '%s', but %.40s is not the "
					  "%s of the other rows. " HOW_TO_SETTLE,
					  total->line, total->label->word, total->text,
					  total->label->word);
		notes_add(notes,
			  "line %" PRId64 " is labelled as a summary, so its %.40s was left out. "
			  "If it is a sample, give --rows samples.",
			  total->line, total->text);
	}
	return 0;
}
