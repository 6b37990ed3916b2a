#include "import/grid.h"

#include "base/alloc.h"
#include "base/units.h"
#include "import/heading.h"
#include "import/number.h"

#include <strings.h>

#define MOST_ROWS 500

void rows_free(struct rows *rows)
{
	for_each_item(row, rows) {
		free(row->text);
		free(row->cut);
	}
	free(rows->items);
}

void rows_copy(const struct input *input, struct rows *rows)
{
	const char *line = input->start;

	for (int64_t number = 1; *line && rows->count < MOST_ROWS; number++) {
		size_t length = strcspn(line, "\n");
		bool cut_short = !line[length] && !input->ended;

		if (cut_short && length < INPUT_WINDOW / 2)
			break;
		if (strspn(line, " \t,;|\"") < length)
			*LIST_ADD(rows) = (struct row){number, must(strndup(line, length)),
						       .endless = cut_short};
		line += length + (line[length] != '\0');
	}
}

void rows_split(struct rows *rows, char delimiter)
{
	for_each_item(row, rows) {
		free(row->cut);
		row->cut = must_copy(row->text);
		cells_split(row->cut, delimiter, &row->cells);
		row->numbers = 0;
		for (size_t i = 0; i < row->cells.count && !line_is_comment(row->text); i++)
			row->numbers += is_number(row->cells.items[i]);
	}
}

char rows_choose_delimiter(struct rows *rows)
{
	char fallback = NO_DELIMITER;
	size_t whole = 0;

	rows_split(rows, NO_DELIMITER);
	for_each_item(row, rows)
		whole += row->numbers;
	for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
		size_t cut = 0, numeric = 0, pure = 0;

		rows_split(rows, *delimiter);
		for_each_item(row, rows) {
			bool several = row->cells.count > 1 || row->cells.trailing;

			numeric += row->numbers > 0;
			cut += row->numbers && several;
			pure += row->numbers == row->cells.count && several;
		}
		/* Words between spaces are a title, "1.5 ms" or prose, unless they form columns. */
		if (*delimiter == ' ' && !pure && (whole || cut < 3))
			break;
		if (cut && 2 * cut >= numeric && 2 * numeric >= whole)
			return *delimiter;
		if (pure && fallback == NO_DELIMITER)
			fallback = *delimiter;
	}
	return fallback;
}

static bool means_missing(const char *cell)
{
	static const char *const words[] = {"nan", "n/a", "na", "null", "none", "-", "inf", "#N/A"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasecmp(cell, words[i]) == 0)
			return true;
	return false;
}

/* How many of the numeric columns hold a number in this row, or a word for a missing one. */
static size_t count_matches(const struct row *row, const bool *numeric)
{
	size_t found = 0;

	if (line_is_comment(row->text))
		return 0;
	for (size_t i = 0; i < MOST_CELLS; i++) {
		const char *cell = cells_get(&row->cells, i);

		found += numeric[i] && (is_number(cell) || means_missing(cell));
	}
	return found;
}

static bool is_units_row(const struct row *row)
{
	for (size_t i = 0; !row->numbers && i < row->cells.count; i++)
		if (time_unit_ns(row->cells.items[i], strlen(row->cells.items[i])))
			return true;
	return false;
}

/* Right below a heading that names the unit, "about 1.5" is a damaged value, not a heading. */
static bool is_damaged_value(const struct row *row)
{
	const char *text = row->text;

	if (!heading_unit_ns(row[-1].text) || heading_unit_ns(text))
		return false;
	if (line_is_comment(text) || row->cells.count != 1)
		return false;
	return strpbrk(text, "0123456789#") || (*text & 0x80);
}

/* Gives how many there are. */
static size_t mark_numeric_columns(const struct rows *rows, bool *numeric)
{
	size_t votes[MOST_CELLS] = {0};
	size_t with_numbers = 0;
	size_t marked = 0;

	for_each_item(row, rows) {
		with_numbers += row->numbers > 0;
		for (size_t i = 0; row->numbers && i < row->cells.count; i++)
			votes[i] += is_number(row->cells.items[i]);
	}
	for (size_t i = 0; i < MOST_CELLS; i++) {
		numeric[i] = votes[i] && 2 * votes[i] >= with_numbers;
		marked += numeric[i];
	}
	return marked;
}

/* Whether a row that is right above the data belongs to it, though it lacks some number. */
static bool is_partial_data(const struct rows *rows, size_t index, const bool *numeric)
{
	const struct row *row = &rows->items[index];

	if (is_units_row(row))
		return false;
	return count_matches(row, numeric) || (index > 0 && is_damaged_value(row));
}

/* pandas heads an unnamed series and its index with ",0". */
static bool is_pandas_header(const struct cells *cells)
{
	return cells->count == 2 && same_text(cells->items[0], "") &&
	       same_text(cells->items[1], "0");
}

size_t rows_find_data(const struct rows *rows, bool numeric[MOST_CELLS])
{
	size_t expected = mark_numeric_columns(rows, numeric);
	size_t first = 0;

	if (!expected)
		return rows->count;
	while (first < rows->count && count_matches(&rows->items[first], numeric) < expected)
		first++;
	if (first == rows->count)
		return first;
	while (first > 0 && is_partial_data(rows, first - 1, numeric))
		first--;
	if (first + 1 < rows->count && numeric[0] && is_pandas_header(&rows->items[first].cells))
		first++;
	return first;
}

void grid_fill(const struct rows *rows, size_t first, struct grid *grid)
{
	size_t votes[MOST_CELLS + 1] = {0};

	grid->header = first ? &rows->items[first - 1] : NULL;
	grid->items = rows->items + first;
	grid->count = rows->count - first;
	grid->width = 1;
	for_each_item(row, grid) {
		if (!row->numbers)
			continue;
		votes[row->cells.count]++;
		if (votes[row->cells.count] > votes[grid->width])
			grid->width = row->cells.count;
	}
}
