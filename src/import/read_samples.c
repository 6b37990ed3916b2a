/* Plain samples and tables, streamed. A value is read, or counted in a note, or is an error. */
#include "base/text.h"
#include "base/units.h"
#include "import/dialect.h"
#include "import/number.h"

#include <strings.h>

#define LONGEST_NUMBER 400
#define LARGEST_SAMPLE_NS 1e18

struct reader {
	struct dialect dialect;
	int64_t unit_ns;
	struct series *series;
	int64_t samples;
	uint64_t sum_ns;
	int64_t empty_cells, first_empty_line;
	struct notes *notes;
};

static int parse_sample(struct reader *reader, const char *text, struct number *number,
			struct error *error)
{
	struct dialect *dialect = &reader->dialect;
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

static int add_sample(struct reader *reader, const char *text, struct error *error)
{
	struct number number;

	if (parse_sample(reader, text, &number, error) < 0)
		return -1;
	double ns = number.value * (double)(number.unit_ns ?: reader->unit_ns);

	if (!number.unit_ns && !reader->unit_ns)
		return fail_input(
			error,
			"nothing says which unit '%.40s' is in. Give --unit ns, us, ms or s.",
			text);
	if (ns < 0 || ns > LARGEST_SAMPLE_NS ||
	    __builtin_add_overflow(reader->sum_ns, (uint64_t)ns + 1, &reader->sum_ns))
		return fail_input(error, "'%.40s' is %s for a latency. Check --unit and --column.",
				  text, ns < 0 ? "negative, which is impossible" : "too large");
	series_record(reader->series, reader->samples++, (int64_t)(ns + 0.5));
	return 0;
}

static bool is_summary_row(const struct cells *cells, size_t column)
{
	static const char *const words[] = {"total",  "totals",	 "grand total", "subtotal",
					    "sum",    "average", "avg",		"mean",
					    "median", "count",	 "min",		"max"};

	for (size_t i = 0; i < cells->count; i++) {
		size_t length = strcspn(cells->items[i], ":");

		if (i == column || cells->items[i][0] <= '9')
			continue;
		for (size_t word = 0; word < COUNT_OF(words); word++)
			if (strlen(words[word]) == length &&
			    strncasecmp(cells->items[i], words[word], length) == 0)
				return true;
	}
	return false;
}

static int read_row(struct reader *reader, char *line, int64_t number, struct error *error)
{
	const struct dialect *dialect = &reader->dialect;
	struct cells cells;

	if ((*line < '0' || *line > '9') && line_is_comment(line))
		return 0;
	cells_split(line, dialect->delimiter, &cells);
	const char *cell = cells_get(&cells, dialect->column);

	if (cells.unclosed)
		return fail_input(error, "a quote is not closed; a cell cannot span lines.");
	if (cells.count > dialect->columns)
		return fail_input(error,
				  "it has %zu cells, where the rows above have %zu. To read every "
				  "number as a sample, give --column all.",
				  cells.count, dialect->columns);
	if (!cells.count || (*cell > '9' && same_text(cell, dialect->heading)))
		return 0;
	if (!*cell) {
		if (!reader->empty_cells++)
			reader->first_empty_line = number;
		return 0;
	}
	if (cells.count == 1 || !is_summary_row(&cells, dialect->column))
		return add_sample(reader, cell, error);
	if (reader->notes->count > 20)
		return fail_input(
			error,
			"too many rows are labelled like totals. Remove them, or the labels.");
	notes_add(reader->notes,
		  "line %" PRId64 " is labelled as a summary, so its %.40s was left out.", number,
		  cell);
	return 0;
}

static int read_table(struct reader *reader, struct input *input, struct error *error)
{
	char *line;
	int status;

	while ((status = input_line(input, &line, error)) > 0)
		if (read_row(reader, line, input->line, error) < 0)
			return fail_prepend(error, "line %" PRId64 ": ", input->line);
	if (reader->empty_cells)
		notes_add(reader->notes,
			  "%" PRId64
			  " row%s no value in the samples' column, the first on line %" PRId64 ".",
			  reader->empty_cells, reader->empty_cells == 1 ? " has" : "s have",
			  reader->first_empty_line);
	return status;
}

/* What has separated the numbers of a list so far. */
struct separators {
	bool bare_comma; /* with a digit on either side */
	bool other;	 /* on the same line */
	bool point;	 /* some number has a decimal point */
};

/* "1,5 2,5" must not be read as four samples. */
static int check_separator(struct separators *seen, const char *token, char separator, char next,
			   struct error *error)
{
	bool digit_follows = next >= '0' && next <= '9';

	seen->point = seen->point || strchr(token, '.');
	seen->bare_comma |= separator == ',' && digit_follows;
	seen->other |= separator == ',' ? next == ' ' : separator != '\n' && digit_follows;
	if (!seen->bare_comma || !seen->other || seen->point)
		return 0;
	return fail_input(error,
			  "commas near '%.40s' could be decimal marks or separators. Give "
			  "--decimal comma or --decimal point.",
			  token);
}

static int read_list(struct reader *reader, struct input *input, bool mark_is_given,
		     struct error *error)
{
	const char *separators =
		reader->dialect.decimal_mark == ',' ? " \t\n;|[]\"" : ", \t\n;|[]\"";
	struct separators seen = {.point = mark_is_given};
	bool separates[256] = {[0] = true}, in_comment = false;
	int64_t line = input->line + 1;

	for (const char *byte = separators; *byte; byte++)
		separates[(unsigned char)*byte] = true;
	for (;;) {
		if (input->end - input->start <= LONGEST_NUMBER + 2 && input_fill(input, error) < 0)
			return -1;
		char *token = input->start, *end = token;

		if (token == input->end)
			return 0;
		in_comment = (in_comment ||
			      ((*token == '#' || *token == '`') && line_is_comment(token))) &&
			     *token != '\n';
		if (in_comment || separates[(unsigned char)*token]) {
			line += *input->start++ == '\n';
			continue;
		}
		while (!separates[(unsigned char)*end])
			end++;
		char separator = *end;

		*end = '\0';
		if (end - token > LONGEST_NUMBER)
			return fail_input(error,
					  "line %" PRId64
					  ": a number is longer than the limit of %d characters.",
					  line, LONGEST_NUMBER);
		if ((!seen.point && separator &&
		     check_separator(&seen, token, separator, end[1], error) < 0) ||
		    add_sample(reader, token, error) < 0)
			return fail_prepend(error, "line %" PRId64 ": ", line);
		*end = separator;
		input->start = end;
	}
}

int read_samples(struct input *input, const struct read_options *options, struct series *series,
		 struct notes *notes, struct error *error)
{
	struct reader reader = {.series = series, .notes = notes};
	char *skipped;

	if (dialect_find(input, options, &reader.dialect, notes, error) < 0)
		return -1;
	if (!reader.dialect.has_numbers)
		return 0;
	int64_t named_unit = heading_unit_ns(reader.dialect.heading);

	/* --unit may be meant for another of several files, so a file that knows better wins. */
	reader.unit_ns = named_unit ?: options->unit_ns;
	if (named_unit && options->unit_ns && named_unit != options->unit_ns)
		notes_add(notes, "the heading '%s' names the unit, so --unit was not used.",
			  reader.dialect.heading);
	while (input->line < reader.dialect.lines_above)
		if (input_line(input, &skipped, error) <= 0)
			return -1;
	if ((reader.dialect.is_list ? read_list(&reader, input, options->decimal_mark, error)
				    : read_table(&reader, input, error)) < 0)
		return -1;
	return reader.samples > 0;
}
