#include "import/dialect.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "import/count_table.h"
#include "import/header.h"
#include "import/heading.h"

#define MOST_LINES_ABOVE 60

/* Whether each line could be one number, with what we took for a delimiter inside it. */
static bool could_be_one_column(const struct grid *grid)
{
	bool cut = false;

	for_each_item(row, grid) {
		auto_free char *whole = must_copy(row->text);
		const char *text = text_trim(whole);

		if (row->numbers && !is_number(text))
			return false;
		cut |= row->numbers > 1;
	}
	return cut;
}

static size_t header_width(const struct grid *grid)
{
	return grid->header ? grid->header->cells.count : 0;
}

static bool header_names_unit(const struct grid *grid)
{
	return grid->header && heading_unit_ns(grid->header->text);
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
	if (header_width(grid) > 1 && header_width(grid) >= grid->width)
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
			bool comma = number_parse(row->cells.items[i], ',', &ignored);

			if (grid->numeric[i] && point != comma)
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
	if (grid_has_index(grid))
		return 0;
	if (header_width(grid) == 1)
		return 1;
	if (header_width(grid) > 1 && !header_names_unit(grid))
		return 0;
	if (header_width(grid) == grid->width)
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
	dialect->delimiter = rows_choose_delimiter(rows);
	for (;;) {
		rows_split(rows, dialect->delimiter);
		size_t numbered = rows_find_data(rows, grid->numeric);
		size_t first =
			first_row_below_header(rows, numbered, grid->numeric, options->column);

		dialect->starts_without_number = first < numbered;
		grid_fill(rows, first, grid);
		if (!grid->count)
			return 0;
		int one = is_one_column(grid, options, error);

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

	if (options->column)
		return false;
	if (header_names_unit(grid) && header_width(grid) >= grid->width)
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
	rows_copy(input, &rows);
	if (!rows.count)
		return 0;
	if (find_grid(&rows, options, dialect, &grid, error) < 0)
		return -1;
	const struct row *loose = first_loose_row(&rows);

	if (loose && (!grid.count || loose < grid.items))
		grid_fill(&rows, (size_t)(loose - rows.items), &grid);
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
	bool may_be_title = header_width(&grid) == 1 && !header_names_unit(&grid);

	if (above > 1 || may_be_title)
		notes_add(notes,
			  "the samples start on line %" PRId64
			  "; what is above was taken for headings. "
			  "Check that it holds no sample.",
			  grid.items->number);
	dialect->has_numbers = true;
	dialect->lines_above = grid.items->number - 1;
	if (!dialect->decimal_mark)
		dialect->decimal_mark = find_decimal_mark(&grid);
	if (options->column)
		dialect->is_list = same_text(options->column, "all");
	else
		dialect->is_list = loose || is_list(&grid);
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
	bool point = number_parse(text, '.', number);
	bool comma = number_parse(text, ',', &other);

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
		if (comma)
			*number = other;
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
		notes_add(notes,
			  "the heading '%s' names the unit, so --unit was not used. "
			  "If the heading is wrong, correct it.",
			  dialect->heading);
	return named_ns ? named_ns : options->unit_ns;
}
