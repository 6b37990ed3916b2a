/* cyclictest's text. It reads the histogram, or else the cycles, or else the summary. */
#include "base/alloc.h"
#include "base/units.h"
#include "import/cyclictest.h"
#include "import/heading.h"

struct reader {
	struct source *source;
	struct cyclictest_histogram histogram;
	struct cyclictest_summary summary;
	struct cyclictest_cycles cycles;
	bool is_verbose;
	int64_t heading_unit_ns; /* named by the line above the first row */
	/* A fault in the summary or the cycles matters only if there is no histogram. */
	bool has_fault;
	struct error fault;
};

static void reader_free(struct reader *reader)
{
	cyclictest_histogram_free(&reader->histogram);
	cyclictest_cycles_free(&reader->cycles);
	free(reader->summary.items);
}

int refuse_second_run(struct error *error, size_t thread)
{
	return fail_input(error, "thread %zu starts again. Put each run in a file of its own.",
			  thread);
}

json_t *result_add_thread(json_t *result, size_t thread)
{
	auto_free char *name = must_format("thread%zu", thread);

	return result_add_empty_series(result, name);
}

/* "Thread 0 Interval: 1000" */
static bool is_verbose_heading(const struct words *words)
{
	return !words->is_comment && word_is(words, 0, "Thread") && word_is(words, 2, "Interval");
}

bool shows_cyclictest(const struct words *words)
{
	if (is_histogram_title(words) || is_summary_line(words))
		return true;
	if (histogram_footer_of(words) == FOOTER_MIN || is_verbose_heading(words))
		return true;
	if (!is_cycle_line(words) || !words_are_counts(words))
		return false;
	/* Not a time such as 1:23:45, alone or before a sample. */
	if (strchr(words->line, ':')[1] == ' ')
		return !strchr(words->line, ',');
	return words->count == 3 && words_label(words, "0 0");
}

static bool holds_cycle(const struct reader *reader, const struct words *words)
{
	if (is_cycle_line(words))
		return true;
	/* A spreadsheet may have cut the lines at their colons. */
	return reader->is_verbose && !reader->histogram.has_title && words->count == 3 &&
	       words_are_counts(words);
}

static int take_line(void *context, const struct words *words, struct error *error)
{
	struct reader *reader = context;
	struct error fault;
	int status;

	reader->is_verbose |= is_verbose_heading(words);
	if (holds_cycle(reader, words)) {
		status = cyclictest_cycles_take(&reader->cycles, words, &fault);
	} else if (is_summary_line(words)) {
		status = cyclictest_summary_take(&reader->summary, words, &fault);
	} else {
		if (!reader->histogram.table.rows && !words_are_counts(words))
			reader->heading_unit_ns = heading_unit_ns(words->line);
		return cyclictest_histogram_take(&reader->histogram, words, error);
	}
	if (status < 0 && !reader->has_fault) {
		error_prepend(&fault, "line %" PRId64 ": ", reader->source->input->line);
		reader->fault = fault;
		reader->has_fault = true;
	}
	return 0;
}

/* --unit may be meant for another file, and cyclictest knows only two. */
static int64_t given_unit_ns(const struct source *source)
{
	return source->options->unit_ns == 1 ? 1 : NS_PER_US;
}

static int64_t choose_unit(struct reader *reader, const char *what)
{
	int64_t shown_ns = reader->summary.layout_unit_ns;
	int64_t given_ns = given_unit_ns(reader->source);
	struct notes *notes = &reader->source->notes;

	if (shown_ns == 1) {
		notes_add(notes, FOR_THE_RECORD
			  "read as nanoseconds, as its summary has the layout of -N.");
		return 1;
	}
	if (given_ns != 1)
		notes_add(notes, "read as microseconds; for %s from cyclictest -N, give --unit ns.",
			  what);
	else if (shown_ns)
		notes_add(notes, "read as nanoseconds, as --unit says, though its summary has the "
				 "layout of microseconds. "
				 "Check that cyclictest ran with -N.");
	return given_ns;
}

/* Plot scripts keep the rows alone. */
static int add_bare_rows(struct reader *reader, json_t *result, struct error *error)
{
	struct tally_table table = reader->histogram.table;
	int64_t unit_ns = reader->heading_unit_ns;
	double total = 0;

	if (!unit_ns)
		unit_ns = reader->source->options->unit_ns;
	for_each_item(tally, &table)
		total += tally->total;
	if (total == 0)
		return refuse_zero_counts(error);
	/* -H adds a column of sums. */
	if (table.count > 2 && 2 * table.items[table.count - 1].total == total)
		table.count--;
	if (!unit_ns)
		unit_ns = choose_unit(reader, "a histogram");
	result_add_tally_table(result, reader->source, &table, NULL, unit_ns);
	return 0;
}

static int add_cycles(struct reader *reader, json_t *result, struct error *error)
{
	if (choose_unit(reader, "output") != reader->cycles.unit_ns)
		return fail_input(error, "the summary at its end has the layout of cyclictest -N. "
					 "Give --unit ns.");
	cyclictest_cycles_add(&reader->cycles, &reader->summary, result, &reader->source->notes);
	return 0;
}

static int add_series(struct reader *reader, json_t *result, struct error *error)
{
	const struct cyclictest_histogram *histogram = &reader->histogram;

	if (histogram->has_title || histogram->has_footer) {
		int64_t unit_ns = choose_unit(reader, "a histogram");

		return cyclictest_histogram_add(histogram, unit_ns, result, error);
	}
	if (reader->has_fault) {
		*error = reader->fault;
		return -1;
	}
	if (reader->cycles.count)
		return add_cycles(reader, result, error);
	if (histogram->table.rows)
		return add_bare_rows(reader, result, error);
	if (!reader->summary.count)
		return fail_input(error, "it is from cyclictest, but ends before any result.");
	int64_t unit_ns = choose_unit(reader, "output");

	cyclictest_summary_add(&reader->summary, unit_ns, result);
	notes_add(&reader->source->notes, NO_HISTOGRAM_NOTE);
	return 0;
}

int read_cyclictest(struct source *source, json_t *result, struct error *error)
{
	CLEANUP(reader_free) struct reader reader = {.source = source};

	reader.cycles.unit_ns = given_unit_ns(source);
	if (words_read(source->input, take_line, &reader, error) < 0)
		return -1;
	return add_series(&reader, result, error);
}
