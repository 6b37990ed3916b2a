#include "import/dialect.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "import/count_table.h"
#include "import/header.h"

#include <strings.h>

#define MOST_ROWS 500
#define MOST_LINES_ABOVE 60

bool line_is_comment(const char *line)
{
	line += strspn(line, " \t\"");
	if (*line != '#')
		return starts_with(line, "//") || starts_with(line, "```") ||
		       starts_with(line, "sep=");
	/* Not a spreadsheet's error, such as #DIV/0! or #N/A, which stands where a value should. */
	size_t length = 1 + strspn(line + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

	return length == 1 ||
	       !(line[length] == '!' || line[length] == '?' || starts_with(line, "#N/A"));
}

static void rows_free(struct rows *rows)
{
	for_each_item(row, rows) {
		free(row->text);
		free(row->cut);
	}
	free(rows->items);
}

static void take_rows(const struct input *input, struct rows *rows)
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

static void split_rows(struct rows *rows, char delimiter)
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

/* The first that cuts most rows into several cells, with a number among them. */
static char choose_delimiter(struct rows *rows)
{
	char fallback = NO_DELIMITER;
	size_t whole = 0;

	split_rows(rows, NO_DELIMITER);
	for_each_item(row, rows)
		whole += row->numbers;
	for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
		size_t cut = 0, numeric = 0, pure = 0;

		split_rows(rows, *delimiter);
		for_each_item(row, rows) {
			bool several = row->cells.count > 1 || row->cells.trailing;

			numeric += row->numbers > 0;
			cut += row->numbers && several;
			pure += row->numbers == row->cells.count && several;
		}
		/* Words between spaces are a title, "1.5 ms" or prose, unless there are columns of
		 * them. */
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

/* How many of the columns that mostly hold numbers do so in this row, and how many there are. */
static size_t count_matches(const struct row *row, const bool *numeric, size_t *expected)
{
	size_t found = 0;

	*expected = 0;
	for (size_t i = 0; i < MOST_CELLS; i++) {
		const char *cell = cells_get(&row->cells, i);

		*expected += numeric[i];
		found += numeric[i] && !line_is_comment(row->text) &&
			 (is_number(cell) || means_missing(cell));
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

/* Right below a heading that names the unit, "about 1.5" is a damaged value, not another heading.
 */
static bool is_damaged_value(const struct row *row)
{
	const char *text = row->text;

	return heading_unit_ns(row[-1].text) && !heading_unit_ns(text) && !line_is_comment(text) &&
	       row->cells.count == 1 && (strpbrk(text, "0123456789#") || (*text & 0x80));
}

/* The index of the first row of data; rows->count if there is none. */
static size_t find_data(const struct rows *rows, bool *numeric)
{
	size_t with_numbers = 0, votes[MOST_CELLS] = {0}, first = 0, expected;

	for_each_item(row, rows) {
		with_numbers += row->numbers > 0;
		for (size_t i = 0; row->numbers && i < row->cells.count; i++)
			votes[i] += is_number(row->cells.items[i]);
	}
	for (size_t i = 0; i < MOST_CELLS; i++)
		numeric[i] = votes[i] && 2 * votes[i] >= with_numbers;
	while (first < rows->count &&
	       (count_matches(&rows->items[first], numeric, &expected) < expected || !expected))
		first++;
	while (first > 0 && first < rows->count && !is_units_row(&rows->items[first - 1]) &&
	       (count_matches(&rows->items[first - 1], numeric, &expected) ||
		(first > 1 && is_damaged_value(&rows->items[first - 1]))))
		first--;
	/* pandas heads an unnamed series and its index with ",0". */
	if (first + 1 < rows->count && rows->items[first].cells.count == 2 &&
	    same_text(rows->items[first].cells.items[0], "") &&
	    same_text(rows->items[first].cells.items[1], "0") && numeric[0])
		first++;
	return first;
}

/* Keeps the rows of data, and the row above them as their header. */
static void describe(const struct rows *rows, size_t first, struct grid *grid)
{
	size_t votes[MOST_CELLS + 1] = {0};

	grid->header = first ? &rows->items[first - 1] : NULL;
	grid->items = rows->items + first;
	grid->count = rows->count - first;
	grid->width = 1;
	for_each_item(row, grid)
		if (row->numbers && ++votes[row->cells.count] > votes[grid->width])
			grid->width = row->cells.count;
}

/* Whether each line could be one number, with what we took for a delimiter inside it. */
static bool could_be_one_column(const struct grid *grid)
{
	bool cut = false;

	for_each_item(row, grid) {
		auto_free char *whole = must_copy(row->text);

		if (row->numbers && !is_number(text_trim(whole)))
			return false;
		cut |= row->numbers > 1;
	}
	return cut;
}

static bool is_list(const struct grid *grid)
{
	bool ragged = false, all_trailing = true;
	size_t data_rows = 0;

	for_each_item(row, grid) {
		if (row->endless || row->cells.overflow)
			return true;
		if (!row->numbers)
			continue;
		if (row->numbers < row->cells.count)
			return false;
		data_rows++;
		ragged |= row->cells.count != grid->width;
		all_trailing = all_trailing && row->cells.trailing;
	}
	if (grid->header && grid->header->cells.count > 1 &&
	    grid->header->cells.count >= grid->width)
		return false;
	return (ragged || all_trailing || data_rows == 1) && !grid_has_index(grid);
}

/* A cell that only one of the two marks can read settles it. */
static char find_decimal_mark(const struct grid *grid)
{
	struct number ignored;

	for_each_item(row, grid) {
		for (size_t i = 0; i < row->cells.count; i++) {
			bool point = number_parse(row->cells.items[i], '.', &ignored);

			if (grid->numeric[i] &&
			    point != number_parse(row->cells.items[i], ',', &ignored))
				return point ? '.' : ',';
		}
	}
	return 0;
}

/* 1 if the delimiter is really inside the numbers, 0 if not. */
static int is_one_column(const struct grid *grid, const struct read_options *options,
			 struct error *error)
{
	if (options->column || options->rows == ROWS_COUNTS || !could_be_one_column(grid))
		return 0;
	if (options->decimal_mark)
		return 1;
	if (grid->header && grid->header->cells.count == 1 && !grid_has_index(grid))
		return 1;
	if ((grid->header && grid->header->cells.count > 1 &&
	     !heading_unit_ns(grid->header->text)) ||
	    (grid->header && grid->header->cells.count == grid->width) || grid_has_index(grid))
		return 0;
	const struct row *row = grid->items;

	while (row->numbers < 2)
		row++;
	return fail_input(error,
			  "line %" PRId64
			  ": '%.40s' could be one number or several. For one, give --decimal comma "
			  "or --decimal point; for several, --column N or --column all.",
			  row->number, row->text);
}

static int find_grid(struct rows *rows, const struct read_options *options, struct dialect *dialect,
		     struct grid *grid, struct error *error)
{
	dialect->delimiter = choose_delimiter(rows);
	for (;;) {
		split_rows(rows, dialect->delimiter);
		size_t numbered = find_data(rows, grid->numeric);
		size_t first =
			first_row_below_header(rows, numbered, grid->numeric, options->column);

		dialect->starts_without_number = first < numbered;
		describe(rows, first, grid);
		int one = grid->count ? is_one_column(grid, options, error) : 0;

		if (one <= 0)
			return one;
		dialect->delimiter = NO_DELIMITER;
	}
}

/* Cells such as "1 2" or "[1", which only the list reader can take apart. */
static const struct row *first_loose_row(const struct rows *rows)
{
	for_each_item(row, rows) {
		const char *text = row->text;

		if (text[strspn(text, "0123456789.eE+-,; \t[]")] || !strpbrk(text, "0123456789"))
			continue;
		for (size_t i = 0; i < row->cells.count; i++)
			if (strpbrk(row->cells.items[i], ",; \t[]") &&
			    !is_number(row->cells.items[i]))
				return row;
	}
	return NULL;
}

/* Sentences that happen to hold a number, with no heading to say that they are a table. */
static bool is_prose(const struct grid *grid, const struct read_options *options)
{
	size_t data_rows = 0;

	if (options->column || (grid->header && heading_unit_ns(grid->header->text) &&
				grid->header->cells.count >= grid->width))
		return false;
	for_each_item(row, grid) {
		if (row->numbers && row->numbers == row->cells.count)
			return false;
		data_rows += row->numbers > 0;
	}
	return data_rows < FEWEST_ROWS_TO_TELL || (options->may_be_chatter && !options->unit_ns);
}

static int choose_columns(const struct grid *grid, const struct read_options *options,
			  struct dialect *dialect, struct notes *notes, struct error *error)
{
	if (count_table_find(grid, options, dialect, error) < 0)
		return -1;
	if (dialect->is_counts)
		return 0;
	if (!dialect->is_list && column_choose(grid, options->column, dialect, notes, error) < 0)
		return -1;
	if (options->rows == ROWS_UNTOLD && is_count_heading(dialect->heading))
		return fail_input(error,
				  "the column '%.40s' holds counts, not times. Give --column with "
				  "another; or, if each row is one sample, --rows samples.",
				  dialect->heading);
	return 0;
}

int dialect_find(const struct input *input, const struct read_options *options,
		 struct dialect *dialect, struct notes *notes, struct error *error)
{
	CLEANUP(rows_free) struct rows rows = {0};
	struct grid grid = {0};

	*dialect = (struct dialect){.decimal_mark = options->decimal_mark};
	take_rows(input, &rows);
	if (!rows.count)
		return 0;
	if (find_grid(&rows, options, dialect, &grid, error) < 0)
		return -1;
	const struct row *loose = first_loose_row(&rows);

	if (loose && (!grid.count || loose < grid.items))
		describe(&rows, (size_t)(loose - rows.items), &grid);
	if (!grid.count && rows.items[rows.count - 1].endless)
		return fail_input(error,
				  "line %" PRId64
				  " is longer than the limit of %s, and is no list of numbers.",
				  rows.items[rows.count - 1].number, SIZE_TEXT(INPUT_WINDOW));
	if (!grid.count || (!loose && is_prose(&grid, options)))
		return 0;
	size_t above = rows.count - grid.count;

	if (above > MOST_LINES_ABOVE)
		return fail_input(error, "its first %d lines hold no samples.", MOST_LINES_ABOVE);
	if (above > 1 ||
	    (above && !heading_unit_ns(grid.header->text) && grid.header->cells.count == 1))
		notes_add(notes,
			  "the samples start on line %" PRId64
			  "; what is above was taken for headings.",
			  grid.items->number);
	dialect->has_numbers = true;
	dialect->lines_above = grid.items->number - 1;
	if (!dialect->decimal_mark)
		dialect->decimal_mark = find_decimal_mark(&grid);
	dialect->is_list = same_text(options->column, "all") ||
			   (!options->column && (loose || is_list(&grid)));
	if (grid.header)
		snprintf(dialect->heading, sizeof(dialect->heading), "%s", grid.header->text);
	if (dialect->delimiter == ' ' || dialect->delimiter == NO_DELIMITER)
		grid.columns_before = input->stamps.words;
	return choose_columns(&grid, options, dialect, notes, error);
}

int dialect_number(struct dialect *dialect, const char *text, struct number *number,
		   struct error *error)
{
	struct number other;

	if (dialect->decimal_mark && number_parse(text, dialect->decimal_mark, number))
		return 0;
	bool point = number_parse(text, '.', number), comma = number_parse(text, ',', &other);

	if (!point && !comma)
		return fail_input(error,
				  "'%.40s' is not a number. Remove it, or put # before its line.",
				  text);
	if (dialect->decimal_mark)
		return fail_input(error,
				  "'%.40s' does not have a decimal %s, as the rest of the file or "
				  "--decimal says.",
				  text, dialect->decimal_mark == '.' ? "point" : "comma");
	if (point != comma) {
		dialect->decimal_mark = point ? '.' : ',';
		*number = point ? *number : other;
	} else if (number->value != other.value &&
		   (strchr(text, ',') || dialect->delimiter == ';')) {
		return fail_input(error,
				  "'%.40s' could have a decimal mark or a thousands mark. Give "
				  "--decimal comma or --decimal point.",
				  text);
	} else if (number->value != other.value) {
		dialect->decimal_mark = '.';
	}
	return 0;
}

int64_t dialect_unit_ns(const struct dialect *dialect, const struct read_options *options,
			struct notes *notes)
{
	int64_t named_ns = heading_unit_ns(dialect->heading);

	/* --unit may be meant for another of several files, so a file that knows better wins. */
	if (named_ns && options->unit_ns && named_ns != options->unit_ns)
		notes_add(notes, "the heading '%s' names the unit, so --unit was not used.",
			  dialect->heading);
	return named_ns ?: options->unit_ns;
}
