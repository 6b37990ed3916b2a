/* The verdict and the main tables, for a pull request. */
#include "base/alloc.h"
#include "base/text.h"
#include "render/formats.h"
#include "render/tables.h"

#define MOST_ROWS 100
/* What could end a cell, or start markup, a link or an emoji. */
#define SPECIAL "\\`*_[]<>|&~$!#@:"
#define WORD_JOINER "&#8288;"
#define LINK_START "www"

static bool is_special(const char *text, const char *byte)
{
	size_t start_length = strlen(LINK_START);

	if (*byte == '.' && (size_t)(byte - text) >= start_length)
		return starts_with(byte - start_length, LINK_START);
	if (*byte == ':')
		return byte[1] && byte[1] != ' ';
	return strchr(SPECIAL, *byte) != NULL;
}

static void put_text(const char *text, FILE *out)
{
	auto_free char *printable = must(text_printable(text));

	for (const char *byte = printable; *byte; byte++) {
		if (is_special(printable, byte))
			fputc('\\', out);
		fputc(*byte, out);
		/* Forges find mentions and references after escapes are undone. */
		if (*byte == '@' || *byte == '#')
			fputs(WORD_JOINER, out);
	}
}

static void put_row(const struct table_row *row, FILE *out)
{
	for_each_item(cell, &row->cells) {
		fputs("| ", out);
		put_text(*cell, out);
		fputc(' ', out);
	}
	fputs("|\n", out);
}

static void put_table(const json_t *result, table_builder *build, FILE *out)
{
	auto_table struct table table = {0};

	build(result, &table);
	if (table_is_empty(&table))
		return;
	size_t shown = MIN(table.count, 1 + MOST_ROWS);

	fprintf(out, "\n%s:\n\n", table.title);
	put_row(&table.items[0], out);
	for (size_t column = 0; column < table.items[0].cells.count; column++)
		fputs(table_column_is_text(&table, column) ? "|:--" : "|--:", out);
	fputs("|\n", out);
	for (size_t row = 1; row < shown; row++)
		put_row(&table.items[row], out);
	if (shown < table.count)
		fprintf(out, "\n%zu more rows are in the JSON.\n", table.count - shown);
}

static void put_fact(const char *lead, const char *text, FILE *out)
{
	if (!*text)
		return;
	fputs(lead, out);
	put_text(text, out);
}

void write_markdown(const json_t *result, FILE *out)
{
	static table_builder *const tables[] = {
		table_of_kind,	    table_of_metrics,	    table_of_commands,	  table_of_tunes,
		table_of_latency,   table_of_sweep,	    table_of_advice,	  table_of_changes,
		table_of_intervals, table_of_limits,	    table_of_differences, table_of_freezes,
		table_of_latest,    table_of_program_causes};
	const json_t *machine = json_object_get(result, "machine");
	const char *title = json_get_text(result, "title");

	if (*title) {
		put_fact("# ", title, out);
		fputs("\n\n", out);
	}
	put_fact("**", json_get_text(result, "verdict"), out);
	fputs("**\n", out);
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		put_table(result, tables[i], out);
	for_each_member(note, json_object_get(result, "notes")) {
		put_fact("\nNote: ", json_string_value(note) ?: "", out);
		fputc('\n', out);
	}
	put_fact("\nquietcore ", json_get_text(result, "kind"), out);
	put_fact("; ", file_label(result), out);
	put_fact("; isolation: ", json_get_text(result, "isolation"), out);
	put_fact("; ", json_get_text(machine, "cpu_model"), out);
	put_fact("; Linux ", json_get_text(machine, "kernel"), out);
	fputs(".\n", out);
}
