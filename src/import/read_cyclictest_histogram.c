/* What cyclictest -h and --histfile write. */
#include "base/alloc.h"
#include "base/units.h"
#include "import/read.h"

#include <ctype.h>
#include <math.h>

#define LARGEST_NUMBER INT64_C(1000000000000)
#define MOST_BUCKETS 2000000

enum footer {
	FOOTER_TOTAL,
	FOOTER_MIN,
	FOOTER_MEAN,
	FOOTER_MAX,
	FOOTER_OVERFLOWS,
	FOOTERS
};

static const char *const footer_names[] = {"# Total:", "# Min Latencies:", "# Avg Latencies:",
					   "# Max Latencies:", "# Histogram Overflows:"};

struct numbers {
	int64_t *items;
	size_t count;
};

struct reader {
	int64_t unit_ns, next_edge;
	size_t filled;
	json_t *columns; /* of buckets */
	struct numbers totals, footers[FOOTERS];
};

static void reader_free(struct reader *reader)
{
	json_decref(reader->columns);
	free(reader->totals.items);
	for (size_t i = 0; i < FOOTERS; i++)
		free(reader->footers[i].items);
}

bool is_cyclictest_histogram(const char *head)
{
	if (strstr(head, "# Histogram\n") || strstr(head, "# Histogram \n") ||
	    strstr(head, "# Min Latencies:"))
		return true;
	/* With its comments stripped, it must still not pass for samples. */
	return starts_with(head, "000000 0");
}

static bool parse_numbers(const char *text, struct numbers *numbers)
{
	numbers->count = 0;
	for (char *end; *(text += strspn(text, " \t")); text = end) {
		int64_t value = strtoll(text, &end, 10);

		if (!isdigit((unsigned char)*text) || value > LARGEST_NUMBER / 1000)
			return false;
		*LIST_ADD(numbers) = value;
	}
	return true;
}

static int add_row(struct reader *reader, const struct numbers *row, struct error *error)
{
	while (!reader->next_edge && reader->totals.count + 1 < row->count) {
		json_push(reader->columns, json_array());
		*LIST_ADD(&reader->totals) = 0;
	}
	if (row->count < 2 || row->count != reader->totals.count + 1 ||
	    row->items[0] < reader->next_edge)
		return fail_input(error, "it does not continue the histogram: its bucket or its "
					 "number of columns is off.");
	int64_t edge_ns = row->items[0] * reader->unit_ns;

	reader->next_edge = row->items[0] + 1;
	for (size_t i = 0; i < reader->totals.count; i++) {
		if (!row->items[i + 1])
			continue;
		if (++reader->filled > MOST_BUCKETS)
			return fail_input(error,
					  "the histogram has more than the limit of %d buckets.",
					  MOST_BUCKETS);
		json_push(json_array_get(reader->columns, i),
			  histogram_bucket(edge_ns, edge_ns, row->items[i + 1]));
		reader->totals.items[i] += row->items[i + 1];
	}
	return 0;
}

static int read_line(struct reader *reader, const char *line, struct error *error)
{
	struct numbers row = {0};
	int status = 0;

	line += strspn(line, " \t");
	for (size_t i = 0; i < FOOTERS; i++) {
		if (!starts_with(line, footer_names[i]))
			continue;
		if (reader->footers[i].count ||
		    !parse_numbers(line + strlen(footer_names[i]), &reader->footers[i]))
			return fail_input(error,
					  "'%s' is repeated, or is not followed by whole numbers.",
					  footer_names[i]);
		return 0;
	}
	if (*line == '#' || !*line)
		return 0;
	if (parse_numbers(line, &row))
		status = add_row(reader, &row, error);
	else if (reader->next_edge) /* before the first row come cyclictest's own status lines */
		status = fail_input(error, "'%.40s' is not a row of whole numbers.", line);
	free(row.items);
	return status;
}

static int add_threads(const struct reader *reader, json_t *result, struct error *error)
{
	/* -H adds a column of sums, which the line of minima lacks. */
	size_t threads = reader->footers[FOOTER_MIN].count, columns = reader->totals.count;
	const struct numbers *footers = reader->footers;

	for (size_t i = FOOTER_MIN; i < FOOTERS; i++)
		if (!threads || footers[i].count < threads)
			return fail_input(
				error, "the histogram lacks its '%s' line, so it may be cut short.",
				footer_names[i]);
	if (columns && columns != threads && columns != threads + 1)
		return fail_input(error,
				  "the histogram has %zu columns, but its footer has %zu threads.",
				  columns, threads);
	for (size_t i = 0; i < threads; i++) {
		auto_free char *name = must_format("thread%zu", i);
		int64_t total = columns ? reader->totals.items[i] : 0;
		int64_t overflow = footers[FOOTER_OVERFLOWS].items[i];
		double unit = total + overflow ? (double)reader->unit_ns : NAN;

		if (i < footers[FOOTER_TOTAL].count && footers[FOOTER_TOTAL].items[i] != total)
			return fail_input(error,
					  "the rows of thread %zu add up to %" PRId64
					  ", but its total is %" PRId64 ".",
					  i, total, footers[FOOTER_TOTAL].items[i]);
		add_cyclictest_distribution(
			result_add_empty_series(result, name),
			&(struct cyclictest_thread){
				json_incref(json_array_get(reader->columns, i)) ?: json_array(),
				(double)overflow, (double)(reader->next_edge * reader->unit_ns),
				(double)footers[FOOTER_MIN].items[i] * unit,
				(double)footers[FOOTER_MEAN].items[i] * unit,
				(double)footers[FOOTER_MAX].items[i] * unit});
	}
	return 0;
}

json_t *read_cyclictest_histogram(struct input *input, const struct read_options *options,
				  struct error *error)
{
	/* --unit may be meant for another file, and cyclictest knows only these two. */
	CLEANUP(reader_free)
	struct reader reader = {options->unit_ns == 1 ? 1 : NS_PER_US, .columns = json_array()};
	auto_json *result = result_new("cyclictest");
	char *line;
	int status;

	while ((status = input_line(input, &line, error)) > 0) {
		if (read_line(&reader, line, error) < 0) {
			error_prepend(error, "line %" PRId64 ": ", input->line);
			return NULL;
		}
	}
	if (status < 0 || add_threads(&reader, result, error) < 0)
		return NULL;
	if (reader.unit_ns != 1)
		json_put(result, "notes",
			 json_pack("[s]", "read as microseconds; for a histogram from cyclictest "
					  "-N, give --unit ns."));
	return TAKE(result);
}
