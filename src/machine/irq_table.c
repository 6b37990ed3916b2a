#include "machine/irq_table.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>

/* A numbered IRQ's handlers follow its chip and trigger, after the last run of spaces. */
static const char *row_name(const char *label, char *description)
{
	const char *name = text_trim(description);

	if (!isdigit((unsigned char)*label))
		return name;
	for (const char *gap; (gap = strstr(name, "  "));)
		name = gap + strspn(gap, " ");
	return name;
}

static void parse_row(char *line, struct irq_table *table)
{
	char *cursor = strchr(line, ':');

	if (!cursor)
		return;
	auto_free uint64_t *counts = must_alloc(table->columns.count, sizeof(*counts));

	*cursor++ = '\0';
	const char *label = text_trim(line);

	for (size_t column = 0; column < table->columns.count; column++) {
		cursor += strspn(cursor, " ");
		if (!isdigit((unsigned char)*cursor))
			return;
		counts[column] = strtoull(cursor, &cursor, 10);
	}
	*LIST_ADD(&table->rows) = (struct irq_row){
		must_copy(label), must_copy(row_name(label, cursor)), TAKE(counts)};
}

bool irq_table_parse(char *text, struct irq_table *table)
{
	*table = (struct irq_table){0};
	for_each_line(line, text) {
		if (table->columns.count) {
			parse_row(line, table);
			continue;
		}
		for (char *word = line; (word = strstr(word, "CPU"));)
			*LIST_ADD(&table->columns) = (int)strtol(word + 3, &word, 10);
	}
	return table->columns.count > 0;
}

bool irq_table_read(const char *path, struct irq_table *table)
{
	auto_free char *text = file_read("%s", path);

	*table = (struct irq_table){0};
	return text && irq_table_parse(text, table);
}

int64_t irq_table_count(const struct irq_table *table, const char *label, int cpu)
{
	for_each_item(column, &table->columns) {
		if (*column != cpu)
			continue;
		for_each_item(row, &table->rows)
			if (same_text(row->label, label))
				return (int64_t)row->counts[column - table->columns.items];
	}
	return UNAVAILABLE;
}

void irq_table_free(struct irq_table *table)
{
	for_each_item(row, &table->rows) {
		free(row->label);
		free(row->name);
		free(row->counts);
	}
	free(table->rows.items);
	free(table->columns.items);
	*table = (struct irq_table){0};
}
