#include "machine/pages.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define PAGE_SIZE_FIELD " kernelpagesize_kB="

static void add_bytes(struct page_census *census, int node, int64_t bytes)
{
	for_each_item(entry, census) {
		if (entry->node == node) {
			entry->bytes += bytes;
			return;
		}
	}
	*LIST_ADD(census) = (struct node_pages){node, bytes};
}

/* Huge pages and shared anonymous memory pose as files. */
static bool maps_a_file(const char *line)
{
	if (text_has_word(line, "huge", " ") || strstr(line, " file=/dev/zero"))
		return false;
	return strstr(line, " file=") != NULL;
}

void page_census_parse(char *text, struct page_census *census)
{
	for_each_line(line, text) {
		const char *size = strstr(line, PAGE_SIZE_FIELD);

		if (!size || maps_a_file(line))
			continue;
		int64_t page_bytes = strtoll(size + strlen(PAGE_SIZE_FIELD), NULL, 10) * KIB;

		for (char *field = line; (field = strstr(field, " N"));) {
			int node = (int)strtol(field + 2, &field, 10);

			if (*field == '=')
				add_bytes(census, node,
					  strtoll(field + 1, &field, 10) * page_bytes);
		}
	}
}

void page_census_take(const struct pids *processes, struct page_census *census)
{
	struct page_census fresh = {0};

	for_each_item(pid, processes) {
		auto_free char *text = file_read("/proc/%d/numa_maps", *pid);

		if (text)
			page_census_parse(text, &fresh);
		if (!fresh.count)
			return;
	}
	free(census->items);
	*census = fresh;
}
