#include "import/header.h"

#include "import/heading.h"

#include <ctype.h>
#include <strings.h>

/* The rows that are known to be data. */
struct data {
	const struct row *items;
	size_t count, width;
	const bool *numeric;
};

static bool is_like_cells_below(const char *cell, size_t column, const struct data *data)
{
	for_each_item(row, data) {
		const char *below = cells_get(&row->cells, column);

		if (isdigit((unsigned char)*cell) && isdigit((unsigned char)*below))
			return true;
		if (*cell && same_text(cell, below))
			return true;
	}
	return false;
}

/* Its other cells are like those of the data, or it has nothing above any number. */
static bool resembles_data(const struct row *row, const struct data *data)
{
	bool heads_a_number = false;

	for (size_t i = 0; i < data->width; i++) {
		const char *cell = cells_get(&row->cells, i);

		if (data->numeric[i])
			heads_a_number |= *cell != '\0';
		else if (is_like_cells_below(cell, i, data))
			return true;
	}
	return !heads_a_number;
}

static bool could_be_value(const struct row *row, const struct data *data, const char *wanted)
{
	if (row->cells.unclosed)
		return false;
	for (size_t i = 0; i < row->cells.count; i++) {
		const char *cell = row->cells.items[i];

		if (wanted && strcasecmp(cell, wanted) == 0)
			return false;
		if (data->numeric[i] && (names_a_latency(cell) || names_an_index(cell)))
			return false;
	}
	return true;
}

static bool could_be_header(const struct row *row, const struct data *data)
{
	return !row->numbers && row->cells.count >= data->width && !resembles_data(row, data);
}

static bool names_unit(const struct row *row, const struct data *data)
{
	/* Above one column, a sentence or a line that stands apart is a title. */
	bool is_title = strchr(row->text, ' ') != strrchr(row->text, ' ') ||
			row[1].number != row->number + 1;

	if (data->width == 1 && is_title)
		return false;
	for (size_t i = 0; i < row->cells.count; i++)
		if (data->numeric[i] && heading_unit_ns(row->cells.items[i]))
			return true;
	return false;
}

size_t first_row_below_header(const struct rows *rows, size_t first, const bool *numeric,
			      const char *wanted)
{
	bool are_surely_data = true;

	if (first == 0 || first >= rows->count)
		return first;
	struct data data = {.items = rows->items + first,
			    .count = rows->count - first,
			    .width = rows->items[first].cells.count,
			    .numeric = numeric};

	for (size_t index = first - 1; index > 0; index--) {
		const struct row *row = &rows->items[index];

		if (!could_be_value(row, &data, wanted))
			break;
		are_surely_data &= resembles_data(row, &data);
		if (!could_be_header(row - 1, &data))
			continue;
		if (are_surely_data || names_unit(row - 1, &data))
			return index;
	}
	return first;
}
