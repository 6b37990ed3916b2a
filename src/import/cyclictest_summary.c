/* The line for each thread that cyclictest keeps redrawing, and leaves behind at the end. */
#include "base/alloc.h"
#include "base/units.h"
#include "import/cyclictest.h"

#include <math.h>

/* Of "Act:" and "Avg:", with -N and without. */
#define WIDE_FIELD 8
#define NARROW_FIELD 5

static double field(const struct words *words, const char *name)
{
	for (size_t i = 0; i < words->count; i++)
		if (word_is(words, i, name))
			return word_count(words, i + 1);
	return NAN;
}

bool is_summary_line(const struct words *words)
{
	if (words->is_comment || !word_is(words, 0, "T") || isnan(word_count(words, 1)))
		return false;
	return word_is(words, 3, "P") || !isnan(field(words, "Act"));
}

/* Nothing but the padding shows -N. One blank may be all that a copy has left of it. */
static int64_t unit_of_layout(const char *line)
{
	const char *label = strstr(line, "Avg:  ");

	if (!label)
		return 0;
	const char *figure = label + strlen("Avg:");
	size_t width = strspn(figure, " ");

	width += strspn(figure + width, "0123456789");
	if (width == WIDE_FIELD)
		return 1;
	return width == NARROW_FIELD ? NS_PER_US : 0;
}

int cyclictest_summary_take(struct cyclictest_summary *summary, const struct words *words,
			    struct error *error)
{
	size_t thread = (size_t)word_count(words, 1);
	struct thread_summary fresh = {
		.is_present = true,
		.tid = word_count(words, 2),
		.cycles = field(words, "C"),
		.min = field(words, "Min"),
		.mean = field(words, "Avg"),
		.max = field(words, "Max"),
	};

	if (isnan(fresh.cycles + fresh.min + fresh.mean + fresh.max))
		return fail_input(error,
				  "C, Min, Avg or Max of thread %zu is missing or negative, so "
				  "the line may be cut short.",
				  thread);
	if (thread >= MOST_THREADS)
		return refuse_too_many(error, MOST_THREADS, "threads");
	while (summary->count <= thread)
		*LIST_ADD(summary) = (struct thread_summary){0};
	struct thread_summary *known = &summary->items[thread];

	if (known->cycles > 0 && (fresh.cycles < known->cycles || fresh.tid != known->tid))
		return refuse_second_run(error, thread);
	*known = fresh;
	if (!summary->layout_unit_ns)
		summary->layout_unit_ns = unit_of_layout(words->line);
	return 0;
}

void cyclictest_summary_add(const struct cyclictest_summary *summary, int64_t unit_ns,
			    json_t *result)
{
	static const struct tally none;

	for_each_item(thread, summary) {
		if (!thread->is_present)
			continue;
		json_t *series = result_add_thread(result, (size_t)(thread - summary->items));
		struct tally_figures figures = {
			.min = thread->min, .mean = thread->mean, .max = thread->max};

		if (thread->cycles == 0) /* the figures are then placeholders */
			figures = tally_own_figures(&none);
		series_put_tally(series, &none, &figures, (double)unit_ns);
		json_put(series, "samples", json_count(llround(thread->cycles)));
	}
}
