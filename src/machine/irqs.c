#include "machine/irqs.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/strings.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Far above any real one. It keeps a foreign /proc from asking for a vast set. */
#define HIGHEST_IRQ (1 << 24)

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

static cpus_t *read_irq_cpus(const char *root, int number, const char *file)
{
	auto_free char *text = file_read("%s/proc/irq/%d/%s", root, number, file);

	return cpus_from_list(text);
}

char *irq_name(const char *root, int number)
{
	auto_free char *path = must_format("%s/proc/irq/%d", root, number);
	char *actions = file_read("%s/sys/kernel/irq/%d/actions", root, number);
	auto_strings struct strings handlers = {0};

	if (actions)
		return actions;
	auto_closedir DIR *folder = opendir(path);

	for (struct dirent *entry; (entry = next_dirent(folder));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			strings_add(&handlers, "%s", entry->d_name);
	return strings_join(&handlers, ",");
}

static bool is_read_only(const char *root, int number)
{
	auto_free char *path = must_format("%s/proc/irq/%d/smp_affinity_list", root, number);
	struct stat file;

	return stat(path, &file) == 0 && !(file.st_mode & S_IWUSR);
}

static void list_numbers(const char *root, struct id_set *numbers)
{
	auto_free char *path = must_format("%s/proc/irq", root);
	auto_closedir DIR *folder = opendir(path);

	for (struct dirent *entry; (entry = next_dirent(folder));) {
		long number = strtol(entry->d_name, NULL, 10);

		if (isdigit((unsigned char)entry->d_name[0]) && number <= HIGHEST_IRQ)
			id_set_add(numbers, (int)number);
	}
}

void irqs_read(const char *root, struct irqs *irqs)
{
	auto_id_set struct id_set numbers = {0};

	*irqs = (struct irqs){0};
	list_numbers(root, &numbers);
	for_each_id(number, &numbers) {
		cpus_t *cpus = read_irq_cpus(root, number, "smp_affinity_list");

		if (!cpus)
			continue;
		*LIST_ADD(irqs) = (struct irq){
			.number = number,
			.cpus = cpus,
			.name = irq_name(root, number),
			.read_only = is_read_only(root, number),
		};
	}
}

char *irq_path(int number)
{
	return must_format("/proc/irq/%d/smp_affinity_list", number);
}

bool irq_matches(const struct irq *irq, const char *word)
{
	if (text_is_number(word))
		return strtol(word, NULL, 10) == irq->number;
	if (strings_have(&irq->devices, word))
		return true;
	auto_free char *handlers = must_copy(irq->name);

	for (char *rest = handlers, *handler; (handler = strsep(&rest, ","));)
		if (*handler && fnmatch(word, handler, 0) == 0)
			return true;
	return false;
}

void irqs_free(struct irqs *irqs)
{
	for_each_item(irq, irqs) {
		hwloc_bitmap_free(irq->cpus);
		free(irq->name);
		strings_free(&irq->devices);
	}
	free(irqs->items);
	*irqs = (struct irqs){0};
}

cpus_t *irq_effective_cpus(const char *root, int number)
{
	return read_irq_cpus(root, number, "effective_affinity_list");
}
