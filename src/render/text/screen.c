#include "render/text/screen.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "render/short_names.h"

#define GAP 2
#define WIDEST_CELL 40
#define NARROWEST_CELL 18
#define MOST_COLUMNS 16
/* For the prompt, and for a line on stderr. */
#define SPARE_LINES 2
#define SHORT_PART_LINES 12

/* The cursor is at column indent already. */
static int wrap(FILE *out, int indent, const char *text)
{
	int lines = 0;

	do {
		size_t length = text_fit(text, TERMINAL_COLUMNS - indent);
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space && space > text)
			length = (size_t)(space - text);
		fprintf(out, "%*s%.*s\n", lines ? indent : 0, "", (int)length, text);
		lines++;
		text += length + strspn(text + length, " ");
	} while (*text);
	return lines;
}

int terminal_paragraph(FILE *out, const char *prefix, const char *text)
{
	auto_free char *printable = must(text_printable(text));

	fputs(prefix, out);
	return wrap(out, text_width(prefix), printable);
}

static bool takes_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR");

	if (refusal && *refusal)
		return false;
	return isatty(fileno(out)) && !same_text(getenv("TERM"), "dumb");
}

/* A paragraph that is in colour on a terminal, unless NO_COLOR is set. It gives its lines too. */
static int terminal_emphasise(FILE *out, enum emphasis emphasis, const char *text)
{
	bool colour = takes_colour(out);

	if (colour)
		fputs(emphasis == EMPHASIS_BAD ? "\033[1;31m" : "\033[1m", out);
	int lines = terminal_paragraph(out, "", text);

	if (colour)
		fputs("\033[0m", out);
	return lines;
}

/* The short forms of the cells that are too wide for a column. */
static json_t *shorten_column(const struct table *table, size_t column, int width)
{
	json_t *of_series = NULL;
	auto_strings struct strings cells = {0};
	bool are_all_known = true;

	if (column == 0 && table->names && width >= NARROWEST_CELL)
		of_series = series_names_shorten(table->names, width);
	for_each_item(row, table) {
		if (column >= row->cells.count)
			continue;
		const char *text = row->cells.items[column];

		*LIST_ADD(&cells) = must_copy(text);
		are_all_known &= text_width(text) <= width || json_object_get(of_series, text);
	}
	if (are_all_known)
		return json_incref(of_series) ?: json_object();
	return short_names(&cells, width);
}

static int print_row(FILE *out, const struct table *table, const struct table_row *row,
		     const int *widths, const json_t *short_forms, size_t first, size_t end)
{
	int owed = 0, lines = 1;

	for (size_t column = 0; column < MIN(end, row->cells.count);
	     column = column ? column + 1 : first) {
		const char *text = row->cells.items[column];
		bool is_text = table_column_is_text(table, column);

		if (!is_text)
			owed += MAX(widths[column] - text_width(text), 0);
		fprintf(out, "%*s", owed, "");
		if (table->headless && column == 1)
			return wrap(out, widths[0] + GAP, text);
		text = short_name(json_array_get(short_forms, column), text);
		fputs(text, out);
		owed = GAP + (is_text ? widths[column] - text_width(text) : 0);
	}
	fputc('\n', out);
	if (row->remark && end >= row->cells.count)
		lines += terminal_paragraph(out, "    ", row->remark);
	return lines;
}

/* There must be one. */
static size_t widest_text_column(const struct table *table, const int *widths, size_t columns)
{
	size_t widest = 0;
	int most = -1;

	for (size_t i = 0; i < columns; i++) {
		if (table_column_is_text(table, i) && widths[i] > most) {
			most = widths[i];
			widest = i;
		}
	}
	return widest;
}

/* Narrows the widest columns of text, if that is enough to make the table fit. */
static void squeeze(const struct table *table, int *widths, size_t columns)
{
	int excess = -GAP - TERMINAL_COLUMNS;
	int slack = 0;

	for (size_t i = 0; i < columns; i++) {
		excess += widths[i] + GAP;
		if (table_column_is_text(table, i))
			slack += MAX(widths[i] - NARROWEST_CELL, 0);
	}
	if (slack < excess)
		return;
	for (; excess > 0; excess--)
		widths[widest_text_column(table, widths, columns)]--;
}

/* Gives the number of columns. */
static size_t measure_columns(const struct table *table, int *widths)
{
	size_t columns = 0;

	for_each_item(row, table) {
		size_t cells = MIN(row->cells.count, MOST_COLUMNS);

		columns = MAX(columns, cells);
		for (size_t i = 0; i < cells; i++) {
			int width = MIN(text_width(row->cells.items[i]), WIDEST_CELL);

			widths[i] = MAX(widths[i], width);
		}
	}
	return columns;
}

/* The column after the last that fits beside column 0, starting from first. */
static size_t end_of_block(const int *widths, size_t first, size_t columns)
{
	int used = widths[0] + GAP + widths[first];
	size_t end = first + 1;

	for (; end < columns; end++) {
		used += GAP + widths[end];
		if (used > TERMINAL_COLUMNS)
			break;
	}
	return end;
}

int terminal_table(FILE *out, const struct table *table)
{
	int widths[MOST_COLUMNS] = {0};
	int lines = 0;

	if (table_is_empty(table))
		return 0;
	size_t columns = measure_columns(table, widths);
	auto_json *short_forms = json_array();

	squeeze(table, widths, columns);
	for (size_t column = 0; column < columns; column++)
		json_push(short_forms, shorten_column(table, column, widths[column]));
	if (table->title)
		lines += terminal_emphasise(out, EMPHASIS_STRONG, table->title);
	/* Columns that do not fit follow in a second block, beside the first column again. */
	for (size_t first = 1; first < columns;) {
		size_t end = end_of_block(widths, first, columns);

		if (first > 1) {
			fputc('\n', out);
			lines++;
		}
		for_each_item(row, table)
			lines += print_row(out, table, row, widths, short_forms, first, end);
		first = end;
	}
	return lines;
}

/* A screen, which counts the lines that the functions above print. */

struct screen screen_on(FILE *out, bool verbose)
{
	return (struct screen){out, verbose, SCREEN_LINES - SPARE_LINES};
}

int screen_lines_for(const struct screen *screen, screen_painter *paint, const void *content)
{
	struct screen trial = *screen;

	/* A stream with no functions drops what is written to it. */
	trial.out = must(fopencookie(NULL, "w", (cookie_io_functions_t){0}));
	paint(&trial, content);
	fclose(trial.out);
	return screen->lines_left - trial.lines_left;
}

void screen_with_ending(struct screen *screen, screen_painter *body, screen_painter *ending,
			const void *content)
{
	struct screen for_ending = *screen;

	for_ending.lines_left /= 2;
	screen->lines_left -= screen_lines_for(&for_ending, ending, content);
	body(screen, content);
	ending(&for_ending, content);
}

void screen_emphasise(struct screen *screen, enum emphasis emphasis, const char *text)
{
	screen->lines_left -= terminal_emphasise(screen->out, emphasis, text);
}

void screen_paragraph(struct screen *screen, const char *prefix, const char *text)
{
	screen->lines_left -= terminal_paragraph(screen->out, prefix, text);
}

void screen_say(struct screen *screen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = must_format_list(format, arguments);

	va_end(arguments);
	screen_paragraph(screen, "", text);
}

void screen_unwrapped(struct screen *screen, const char *prefix, const char *text)
{
	auto_free char *printable = must(text_printable(text));
	int width = text_width(prefix) + text_width(printable);

	fprintf(screen->out, "%s%s\n", prefix, printable);
	screen->lines_left -= 1 + (width - 1) / TERMINAL_COLUMNS;
}

void screen_gap(struct screen *screen)
{
	fputc('\n', screen->out);
	screen->lines_left--;
}

/* The start of a list or of a table. */
struct excerpt {
	const char *prefix;
	const json_t *texts;
	const struct table *table;
	size_t shown, count;
};

static void say_rest(struct screen *screen, const struct excerpt *excerpt)
{
	size_t rest = excerpt->count - excerpt->shown;

	if (rest)
		screen_say(screen, "... and %s more, which --verbose shows.", COUNT_TEXT(rest));
}

static void paint_texts(struct screen *screen, const void *content)
{
	const struct excerpt *excerpt = content;

	for (size_t i = 0; i < excerpt->shown; i++) {
		const char *text = json_string_value(json_array_get(excerpt->texts, i));

		screen_paragraph(screen, excerpt->prefix, text ?: "");
	}
	say_rest(screen, excerpt);
}

static void paint_rows(struct screen *screen, const void *content)
{
	const struct excerpt *excerpt = content;
	struct table start = *excerpt->table;

	start.count -= excerpt->count - excerpt->shown;
	screen_gap(screen);
	screen->lines_left -= terminal_table(screen->out, &start);
	say_rest(screen, excerpt);
}

/* A long part leaves a third of the room to the parts that follow it. */
static int room_for_a_part(const struct screen *screen)
{
	int short_part = MIN(screen->lines_left, SHORT_PART_LINES);

	return MAX(screen->lines_left * 2 / 3, short_part);
}

static void shorten(const struct screen *screen, screen_painter *paint, struct excerpt *excerpt)
{
	int room = room_for_a_part(screen);

	excerpt->shown = excerpt->count;
	if (screen->verbose)
		return;
	excerpt->shown = MIN(excerpt->count, SCREEN_LINES);
	while (excerpt->shown && screen_lines_for(screen, paint, excerpt) > room)
		excerpt->shown--;
}

void screen_list(struct screen *screen, const char *prefix, json_t *texts)
{
	struct excerpt excerpt = {prefix, texts, .count = json_array_size(texts)};

	if (!excerpt.count)
		return;
	shorten(screen, paint_texts, &excerpt);
	excerpt.shown = MAX(excerpt.shown, 1);
	paint_texts(screen, &excerpt);
}

void screen_notes(struct screen *screen, const char *prefix, const struct strings *notes)
{
	auto_json *texts = json_notes(notes);

	screen_list(screen, prefix, texts);
}

void screen_table(struct screen *screen, const struct table *table)
{
	struct excerpt excerpt = {.table = table, .count = table_count_rows(table)};

	shorten(screen, paint_rows, &excerpt);
	if (excerpt.shown)
		paint_rows(screen, &excerpt);
}
