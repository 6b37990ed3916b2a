#include "trace/symbols.h"

#include "base/alloc.h"

static int lowest_first(const void *left, const void *right)
{
	return COMPARE(((const struct symbol *)left)->address,
		       ((const struct symbol *)right)->address);
}

void symbols_load(struct symbols *symbols, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[1024];
	size_t size;

	*symbols = (struct symbols){0};
	if (!file)
		return;
	FILE *names = must(open_memstream(&symbols->names, &size));

	while (fgets(line, sizeof(line), file)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || strlen(rest) <= strlen(" t ") || !strchr("tTwW", rest[1]))
			continue;
		const char *name = rest + strlen(" t ");

		if (starts_with(name, "__pfx_")) /* padding before each function */
			continue;
		*LIST_ADD(symbols) = (struct symbol){address, (size_t)ftell(names)};
		/* After a dot comes what the compiler did to it, and after a tab its module. */
		fwrite(name, 1, strcspn(name, ".\t\n"), names);
		fputc('\0', names);
	}
	must_close_memory(names);
	fclose(file);
	LIST_SORT(symbols, lowest_first);
}

const char *symbols_name(const struct symbols *symbols, uint64_t address)
{
	size_t low = 0;
	size_t high = symbols->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? symbols->names + symbols->items[low - 1].name : "";
}

void symbols_free(struct symbols *symbols)
{
	free(symbols->items);
	free(symbols->names);
	*symbols = (struct symbols){0};
}
