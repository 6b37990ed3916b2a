/* What cyclictest -h and --histfile write. */
#include "base/text.h"
#include "import/cyclictest.h"

#include <math.h>

#define PADDED_DIGITS 6

static const char *const footer_labels[FOOTERS] = {"Total", "Min Latencies", "Avg Latencies",
						   "Max Latencies", "Histogram Overflows"};

bool is_histogram_title(const struct words *words)
{
	return words->is_comment && words->count == 1 && word_is(words, 0, "Histogram");
}

bool is_padded_row(const struct words *words)
{
	if (words->count < 2 || words->is_comment)
		return false;
	for (size_t i = 0; i < words->count; i++)
		if (!text_is_number(words->items[i]) || strlen(words->items[i]) < PADDED_DIGITS)
			return false;
	return starts_with(words->items[0], "00") && strlen(words->items[0]) == PADDED_DIGITS &&
	       starts_with(words->items[1], "0");
}

enum cyclictest_footer histogram_footer_of(const struct words *words)
{
	enum cyclictest_footer footer = 0;

	if (!words->is_comment)
		return FOOTERS;
	while (footer < FOOTERS && !words_label(words, footer_labels[footer]))
		footer++;
	return footer;
}

static int take_footer(struct cyclictest_histogram *histogram, enum cyclictest_footer footer,
		       const struct words *words, struct error *error)
{
	struct numbers *numbers = &histogram->footers[footer];
	const char *label = footer_labels[footer];

	if (numbers->count)
		return fail_input(error, "'# %s:' is repeated. Put each run in a file of its own.",
				  label);
	words_take(words, words_label(words, label), words->count, word_count, numbers);
	for_each_item(number, numbers)
		if (isnan(*number))
			return fail_input(error, "'# %s:' is not followed by whole numbers.",
					  label);
	histogram->has_footer = true;
	return 0;
}

int cyclictest_histogram_take(struct cyclictest_histogram *histogram, const struct words *words,
			      struct error *error)
{
	enum cyclictest_footer footer = histogram_footer_of(words);
	bool is_among_rows = histogram->table.rows && !histogram->has_footer;
	bool has_begun = histogram->table.rows || histogram->has_title;

	/* "# Total" alone could be anyone's comment. */
	if (footer < FOOTERS && (has_begun || footer != FOOTER_TOTAL))
		return take_footer(histogram, footer, words, error);
	histogram->has_title |= is_histogram_title(words);
	if (words->is_comment)
		return 0;
	if (words->count > 1 && words_are_counts(words))
		return tally_table_add_words(&histogram->table, word_count(words, 0), words, 1,
					     words->count, error);
	if (is_among_rows)
		return fail_input(error, "'%.40s' is not a row of whole numbers.", words->line);
	return 0;
}

static int check_shape(const struct cyclictest_histogram *histogram, size_t threads,
		       struct error *error)
{
	size_t columns = histogram->table.count;

	for (size_t i = FOOTER_MIN; i < FOOTERS; i++)
		if (!threads || histogram->footers[i].count < threads)
			return fail_input(
				error,
				"the histogram lacks its '# %s:' line, so it may be cut short.",
				footer_labels[i]);
	if (columns && columns != threads && columns != threads + 1)
		return fail_input(error,
				  "the histogram has %zu columns, but its footer has %zu threads.",
				  columns, threads);
	return 0;
}

int cyclictest_histogram_add(const struct cyclictest_histogram *histogram, int64_t unit_ns,
			     json_t *result, struct error *error)
{
	const struct numbers *footers = histogram->footers;
	/* -H adds a column of sums, which the line of minima lacks. */
	size_t threads = footers[FOOTER_MIN].count;

	if (check_shape(histogram, threads, error) < 0)
		return -1;
	for (size_t i = 0; i < threads; i++) {
		const struct tally *tally = tally_table_column(&histogram->table, i);
		struct tally_figures figures = {
			.min = footers[FOOTER_MIN].items[i],
			.mean = footers[FOOTER_MEAN].items[i],
			.max = footers[FOOTER_MAX].items[i],
			.overflow = footers[FOOTER_OVERFLOWS].items[i],
			.overflow_from = histogram->table.rows ? histogram->table.last_edge + 1 : 0,
		};

		if (i < footers[FOOTER_TOTAL].count &&
		    footers[FOOTER_TOTAL].items[i] != tally->total)
			return fail_input(
				error,
				"the rows of thread %zu add up to %.0f, but its total is %.0f.", i,
				tally->total, footers[FOOTER_TOTAL].items[i]);
		if (tally->total + figures.overflow == 0)
			figures = tally_own_figures(tally);
		series_put_tally(result_add_thread(result, i), tally, &figures, (double)unit_ns);
	}
	return 0;
}

void cyclictest_histogram_free(struct cyclictest_histogram *histogram)
{
	tally_table_free(&histogram->table);
	for (size_t i = 0; i < FOOTERS; i++)
		free(histogram->footers[i].items);
}
