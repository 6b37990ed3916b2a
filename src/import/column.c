#include "import/column.h"

#include "base/alloc.h"
#include "base/units.h"
#include "import/heading.h"
#include "import/number.h"

#include <math.h>
#include <strings.h>

#define IF_COUNTS " If each row is a time and how often it occurred, give --rows counts."

/* How a column's values go from row to row. */
struct trend {
	size_t count;
	bool rises, counts_rows;
};

static struct trend trend_of(const struct grid *grid, size_t column)
{
	struct trend trend = {0, true, true};
	double previous = NAN;
	struct number number;

	for_each_item(row, grid) {
		const char *cell = cells_get(&row->cells, column);

		if (!number_parse_either(cell, &number))
			continue;
		if (number.value <= previous)
			trend.rises = false;
		if (trend.count)
			trend.counts_rows &= number.value == previous + 1;
		else
			trend.counts_rows = number.value == 0 || number.value == 1;
		previous = number.value;
		trend.count++;
	}
	if (trend.count < FEWEST_ROWS_TO_TELL)
		return (struct trend){.count = trend.count};
	return trend;
}

bool grid_has_index(const struct grid *grid)
{
	return grid->width > 1 && trend_of(grid, 0).counts_rows;
}

/* A row above the data that has too few or too many words is a title, and names no column. */
static bool has_header(const struct grid *grid, char delimiter)
{
	size_t cells = grid->header ? grid->header->cells.count : 0;

	return delimiter == ' ' ? cells == grid->width : cells > 1;
}

/* The one column that is plausible, or -1. Every numeric one goes to choices. */
static int64_t guess_column(const struct grid *grid, const struct cells *header,
			    struct notes *choices)
{
	int64_t only_numeric = -1, only_data = -1, only_latency = -1;
	size_t data = 0, latencies = 0, empty_latencies = 0;

	for (size_t i = 0; i < MOST_CELLS; i++) {
		const char *heading = cells_get(header, i);

		empty_latencies += !grid->numeric[i] && heading_unit_ns(heading);
		if (!grid->numeric[i])
			continue;
		struct trend trend = trend_of(grid, i);
		size_t number = grid->columns_before + i + 1;

		if (*heading)
			notes_add(choices, "%zu (%.30s)", number, heading);
		else
			notes_add(choices, "%zu", number);
		only_numeric = (int64_t)i;
		if (names_an_index(heading) || (trend.counts_rows && !names_a_latency(heading)))
			continue;
		data++;
		only_data = (int64_t)i;
		/* A column of times that only rises is a clock, or the edges of a histogram. */
		if (names_a_latency(heading) && !trend.rises) {
			latencies++;
			only_latency = (int64_t)i;
		}
	}
	if (empty_latencies && !latencies)
		return -1;
	if (choices->count == 1 && !header->count && grid->width == 1)
		return grid->header && names_an_index(grid->header->text) ? -1 : only_numeric;
	if (data == 1)
		return only_data;
	return latencies == 1 ? only_latency : -1;
}

int64_t column_named(const struct grid *grid, const struct cells *header, const char *wanted)
{
	int64_t first = (int64_t)grid->columns_before + 1;
	int64_t last = first + (int64_t)MAX(grid->width, header->count) - 1;
	struct error ignored;
	int64_t number;

	for (size_t i = 0; i < header->count; i++)
		if (strcasecmp(header->items[i], wanted) == 0)
			return (int64_t)i;
	if (grid->width == 1 && grid->header &&
	    strcasecmp(grid->header->cells.items[0], wanted) == 0)
		return 0;
	if (parse_integer(wanted, first, last, &number, &ignored) < 0)
		return -1;
	return number - first;
}

/* heading is NULL in a table without a header. */
static void note_choice(size_t number, const char *heading, struct notes *notes)
{
	auto_free char *column =
		heading ? must_format("%zu, %s", number, heading) : must_format("%zu", number);

	notes_add(notes, "the samples were taken from column %s; --column picks another.", column);
}

int column_choose(const struct grid *grid, const char *wanted, struct dialect *dialect,
		  struct notes *notes, struct error *error)
{
	static const struct cells none;
	const struct cells *header =
		has_header(grid, dialect->delimiter) ? &grid->header->cells : &none;
	auto_notes struct notes choices = {0};
	int64_t column = guess_column(grid, header, &choices);
	auto_free char *list = notes_join(&choices, ", ");

	if (header->count && header->count < grid->width && !wanted)
		return fail_input(error,
				  "line %" PRId64
				  " has %zu cells, but the header has %zu. If the numbers have "
				  "decimal commas, quote them or separate cells with semicolons; "
				  "else give --column N.",
				  grid->items->number, grid->width, header->count);
	if (wanted)
		column = column_named(grid, header, wanted);
	if (column < 0 && wanted)
		return fail_input(error,
				  "--column: there is no column '%.60s'. Those with numbers: %s.",
				  wanted, list);
	if (column < 0)
		return fail_input(error,
				  "cannot tell which column holds the samples. Give --column with "
				  "one of: %s; or --column all.%s",
				  list, dialect->may_be_counts ? IF_COUNTS : "");
	dialect->column = (size_t)column;
	dialect->columns = MAX(grid->width, header->count);
	if (header->count)
		snprintf(dialect->heading, sizeof(dialect->heading), "%s",
			 cells_get(header, dialect->column));
	if (!wanted && choices.count > 1)
		note_choice(grid->columns_before + dialect->column + 1,
			    header->count ? dialect->heading : NULL, notes);
	return 0;
}
