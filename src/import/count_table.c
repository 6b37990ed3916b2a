#include "import/count_table.h"

#include "base/alloc.h"
#include "import/count_shape.h"
#include "import/heading.h"

#define HOW_TO_SETTLE                                                                              \
	"If each row is a time and how often it occurred, give --rows counts; if each is one "     \
	"sample, --rows samples."

/* The columns of a grid that hold numbers. */
struct table {
	struct table_column {
		size_t index;
		const char *heading;
		struct count_shape shape;
		bool is_named_count;
	} items[MOST_CELLS];
	size_t count;
	size_t named_counts;
	const struct table_column *times; /* or NULL */
};

/* Between blanks, "# Latency (us) Count" is two headings. It cuts text up. */
static void split_header(char *text, char delimiter, struct cells *header)
{
	text += strspn(text, "# ");
	for (char *byte = text; delimiter == ' ' && *byte; byte++)
		if (*byte == ' ' && (byte[1] == '(' || byte[1] == '['))
			*byte = '_';
	cells_split(text, delimiter, header);
}

static void list_numeric_columns(const struct grid *grid, const struct cells *header,
				 struct table *table)
{
	for (size_t i = 0; i < MOST_CELLS; i++) {
		if (!grid->numeric[i])
			continue;
		struct table_column *column = &table->items[table->count];

		*column = (struct table_column){.index = i, .heading = cells_get(header, i)};
		column->shape = count_shape_of(grid, i);
		/* pandas puts an unnamed index first. */
		if (i == 0 && header->count > 2 && !*column->heading && column->shape.counts_rows)
			continue;
		column->is_named_count = names_a_count(column->heading);
		table->named_counts += column->is_named_count;
		table->count++;
	}
}

static const struct table_column *find_times(const struct table *table)
{
	const struct table_column *rising = NULL;
	const struct table_column *first = NULL;

	for (size_t i = 0; i < table->count; i++) {
		const struct table_column *column = &table->items[i];

		if (column->is_named_count)
			continue;
		if (names_buckets(column->heading) || names_a_latency(column->heading))
			return column;
		if (!rising && i < 2 && column->shape.rises)
			rising = column;
		if (!first)
			first = column;
	}
	return rising ? rising : first;
}

static bool holds_counts(const struct table *table, const struct table_column *column)
{
	return column != table->times && (column->is_named_count || !table->named_counts);
}

static bool fits_table_of_counts(const struct table *table, const struct table_column *column)
{
	if (column->is_named_count)
		return true;
	if (holds_counts(table, column))
		return column->shape.is_whole && !names_a_latency(column->heading);
	/* The times, the buckets' other edges, running totals, or the counts again as shares. */
	if (column == table->times || column->shape.rises)
		return column->shape.rises;
	return names_a_share(column->heading);
}

static bool could_be_counts(const struct table *table)
{
	if (table->count < 2 || !table->times)
		return false;
	if (table->times != table->items && table->count > 2)
		return false;
	for (size_t i = 0; i < table->count; i++)
		if (!fits_table_of_counts(table, &table->items[i]))
			return false;
	return true;
}

static const struct table_column *first_counts(const struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (holds_counts(table, &table->items[i]))
			return &table->items[i];
	return NULL;
}

static bool is_headed_as_counts(const struct table *table)
{
	const struct table_column *counts = first_counts(table);
	const char *heading = table->times->heading;

	if (names_buckets(heading) || (counts->is_named_count && !names_an_index(heading)))
		return true;
	return surely_names_a_latency(heading) && may_name_a_count(counts->heading);
}

static bool has_shape_of_counts(const struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (holds_counts(table, &table->items[i]) && table->items[i].shape.is_humped)
			return true;
	return false;
}

/* As sort and uniq leave it when they sort by text or by count. */
static bool is_unsorted_tally(const struct table *table)
{
	if (table->count != 2 || table->named_counts != 1 || !table->times)
		return false;
	const struct count_shape *times = &table->times->shape;
	const struct count_shape *counts = &first_counts(table)->shape;

	return times->is_whole && times->is_distinct && !counts->rises && !counts->is_constant;
}

/* As in "from_us,to_us,count", where neither edge is the samples' time. */
static bool has_both_edges(const struct table *table)
{
	const struct table_column *next = table->times + 1;

	if (next == table->items + table->count || holds_counts(table, next))
		return false;
	return !names_a_share(next->heading);
}

/* 1 for counts, 0 for samples. */
static int classify_rows(const struct table *table, struct error *error)
{
	if (table->count && table->items[0].shape.has_own_total)
		return fail_input(error, "its numbers look like counts followed by their total, "
					 "without their times, as from rtla --no-index. If each "
					 "is one sample, give --rows samples.");
	if (!could_be_counts(table)) {
		if (is_unsorted_tally(table))
			return fail_input(error, "it has a column of counts. " HOW_TO_SETTLE);
		return 0;
	}
	const struct count_shape *counts = &first_counts(table)->shape;

	if (counts->counts_rows)
		return 0;
	if (is_headed_as_counts(table) && counts->rises && counts->rows >= FEWEST_ROWS_TO_TELL)
		return fail_input(error, "its counts only rise, so they may be running totals, "
					 "which cannot be read. " HOW_TO_SETTLE);
	if (is_headed_as_counts(table) && has_both_edges(table))
		return fail_input(error, "its rows are ranges with counts. Give --rows counts, and "
					 "--column with the edge that is to stand for each range.");
	if (is_headed_as_counts(table))
		return 1;
	if (has_shape_of_counts(table))
		return fail_input(error, "it has the shape of a table of counts. " HOW_TO_SETTLE);
	return 0;
}

static int choose_times(struct table *table, size_t index, struct error *error)
{
	table->times = NULL;
	for (size_t i = 0; i < table->count; i++)
		if (table->items[i].index == index)
			table->times = &table->items[i];
	if (!table->times)
		return fail_input(error, "--column names no column of times.");
	return 0;
}

static void fill_dialect(const struct table *table, struct dialect *dialect)
{
	dialect->is_counts = true;
	dialect->column = table->times->index;
	if (*table->times->heading)
		snprintf(dialect->heading, sizeof(dialect->heading), "%s", table->times->heading);
	for (size_t i = 0; i < table->count; i++) {
		struct count_column *counts = &dialect->counts[dialect->count_columns];

		if (!holds_counts(table, &table->items[i]))
			continue;
		counts->index = table->items[i].index;
		snprintf(counts->heading, sizeof(counts->heading), "%s", table->items[i].heading);
		dialect->count_columns++;
	}
}

static int take_as_counts(const struct grid *grid, const struct cells *header, const char *wanted,
			  struct table *table, struct error *error)
{
	if (wanted) {
		size_t index = (size_t)column_named(grid, header, wanted);

		if (choose_times(table, index, error) < 0)
			return -1;
	}
	if (!table->times || !first_counts(table))
		return fail_input(error,
				  "--rows counts needs a column of times and a column of counts.");
	return 1;
}

static bool heads_a_latency(const struct table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (names_a_latency(table->items[i].heading))
			return true;
	return false;
}

int count_table_find(const struct grid *grid, const struct read_options *options,
		     struct dialect *dialect, struct error *error)
{
	auto_free char *text = must_copy(grid->header ? grid->header->text : "");
	auto_free struct table *table = must_alloc(1, sizeof(*table));
	struct cells header;
	int is_counts;

	if (options->rows == ROWS_SAMPLES)
		return 0;
	split_header(text, dialect->delimiter, &header);
	if (header.count < grid->width)
		header.count = 0;
	if (dialect->delimiter == ' ' && header.count > grid->width)
		header.count = 0;
	list_numeric_columns(grid, &header, table);
	table->times = find_times(table);
	if (rows_are_ranges(grid) && !heads_a_latency(table))
		return fail_input(error, "its rows are ranges with counts, which cannot be read. "
					 "Give each row one time in place of its range; or, if "
					 "each is one sample, --rows samples.");
	if (options->rows == ROWS_COUNTS)
		is_counts = take_as_counts(grid, &header, options->column, table, error);
	else
		is_counts = classify_rows(table, error);
	if (is_counts > 0)
		fill_dialect(table, dialect);
	dialect->columns = MAX(grid->width, header.count);
	dialect->may_be_counts = could_be_counts(table);
	return is_counts < 0 ? -1 : 0;
}
