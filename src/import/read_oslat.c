/* What oslat prints: a column for each CPU. */
#include "base/alloc.h"
#include "base/units.h"
#include "import/readers.h"

#include <math.h>

enum field {
	FIELD_CORE,
	FIELD_MIN,
	FIELD_MAX,
	FIELD_DURATION,
	FIELDS
};

static const char *const field_labels[FIELDS] = {"Core", "Minimum", "Maximum", "Duration"};

struct reader {
	struct tally_table table;
	struct numbers fields[FIELDS];
};

static void reader_free(struct reader *reader)
{
	tally_table_free(&reader->table);
	for (size_t i = 0; i < FIELDS; i++)
		free(reader->fields[i].items);
}

/* "001 (us): 9800" */
static bool is_bucket_row(const struct words *words)
{
	return words->count > 2 && word_is(words, 1, "us") && strcasestr(words->line, "(us)") &&
	       !isnan(word_amount(words, 0));
}

bool shows_oslat(const struct words *words)
{
	return is_bucket_row(words) || words_label(words, "oslat V");
}

/* Where the numbers end, and their unit or "(including overflows)" starts. */
static size_t end_of_numbers(const struct words *words)
{
	size_t end = words->count;

	if (word_is(words, end - 1, "us") || word_is(words, end - 1, "sec"))
		return end - 1;
	if (word_is(words, end - 1, "overflows") && word_is(words, end - 2, "including"))
		return end - 2;
	return end;
}

static int take_line(void *context, const struct words *words, struct error *error)
{
	struct reader *reader = context;
	size_t end = end_of_numbers(words);

	if (is_bucket_row(words))
		return tally_table_add_words(&reader->table, word_amount(words, 0), words, 2, end,
					     error);
	for (size_t i = 0; i < FIELDS; i++) {
		/* The CPUs stand above the rows, and the rest below. */
		bool is_in_place = (i == FIELD_CORE) == (reader->table.rows == 0);

		if (!is_in_place || reader->fields[i].count || !word_is(words, 0, field_labels[i]))
			continue;
		words_take(words, 1, end, word_amount, &reader->fields[i]);
	}
	return 0;
}

void series_put_oslat(json_t *series, const struct tally *tally, double min_ns, double max_ns)
{
	json_t *histogram = json_object();
	json_t *buckets = json_array();
	double previous_ns = 0;

	json_put(histogram, "buckets", buckets);
	for_each_item(bucket, tally) {
		double edge_ns = bucket->edge * NS_PER_US;
		bool is_last = bucket == tally->items + tally->count - 1;

		if (is_last && max_ns > edge_ns)
			json_put(histogram, "above", bucket_of(previous_ns, max_ns, bucket->count));
		else if (bucket == tally->items)
			json_put(histogram, "below", bucket_of(0, edge_ns, bucket->count));
		else
			json_push(buckets, bucket_of(edge_ns, edge_ns, bucket->count));
		previous_ns = edge_ns;
	}
	/* Its average is of bucket edges, not of samples, so it is left out. */
	series_set_distribution(series, histogram, min_ns, NAN, max_ns);
}

static double field_of(const struct reader *reader, enum field field, size_t column)
{
	const struct numbers *numbers = &reader->fields[field];

	return numbers->count == reader->table.count ? numbers->items[column] : NAN;
}

static int add_column(const struct reader *reader, size_t column, json_t *result,
		      struct error *error)
{
	auto_free char *name = must_format("thread%zu", column);
	double min_ns = field_of(reader, FIELD_MIN, column) * NS_PER_US;
	double max_ns = field_of(reader, FIELD_MAX, column) * NS_PER_US;
	double duration_ns = field_of(reader, FIELD_DURATION, column) * NS_PER_S;
	double cpu = field_of(reader, FIELD_CORE, column);

	if (isnan(min_ns) || isnan(max_ns))
		return fail_input(error,
				  "the histogram lacks a whole '%s:' line, so it may be cut "
				  "short.",
				  field_labels[isnan(min_ns) ? FIELD_MIN : FIELD_MAX]);
	json_t *series = result_add_empty_series(result, name);

	if (!isnan(cpu))
		json_put(series, "cpu", json_count(llround(cpu)));
	json_put(series, "duration_ns", json_nanoseconds(duration_ns));
	series_put_oslat(series, &reader->table.items[column], min_ns, max_ns);
	return 0;
}

int read_oslat(struct source *source, json_t *result, struct error *error)
{
	CLEANUP(reader_free) struct reader reader = {0};

	if (words_read(source->input, take_line, &reader, error) < 0)
		return -1;
	if (!reader.table.rows)
		return fail_input(error, "it is from oslat, but ends before the histogram.");
	for (size_t i = 0; i < reader.table.count; i++)
		if (add_column(&reader, i, result, error) < 0)
			return -1;
	return 0;
}
