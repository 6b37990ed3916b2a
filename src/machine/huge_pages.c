#include "machine/huge_pages.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

#define NODE_FOLDER "/sys/devices/system/node/node%d"
/* A node keeps this part of its memory for the kernel's reserves and its programs' files. */
#define KEPT_PART 16

/* A node's lines have its number before the key. */
static int64_t bytes_in(const char *meminfo, const char *key)
{
	const char *line = meminfo ? strstr(meminfo, key) : NULL;

	return line ? KIB * strtoll(line + strlen(key), NULL, 10) : 0;
}

int64_t huge_page_bytes(void)
{
	auto_free char *meminfo = file_read("/proc/meminfo");

	return bytes_in(meminfo, "Hugepagesize:");
}

char *huge_pool_path(int node)
{
	int64_t kib = huge_page_bytes() / KIB;

	if (!file_exists(NODE_FOLDER, node)) /* a kernel without NUMA */
		return must_format("/sys/kernel/mm/hugepages/hugepages-%" PRId64 "kB/nr_hugepages",
				   kib);
	return must_format(NODE_FOLDER "/hugepages/hugepages-%" PRId64 "kB/nr_hugepages", node,
			   kib);
}

int64_t huge_pool_surplus(const char *path)
{
	const char *slash = strrchr(path, '/');
	int64_t count = 0;

	if (slash)
		file_read_number(&count, "%.*s/surplus_hugepages", (int)(slash - path), path);
	return count;
}

int64_t huge_pool_room_bytes(int node)
{
	auto_free char *meminfo =
		file_read(NODE_FOLDER "/meminfo", node) ?: file_read("/proc/meminfo");
	int64_t total = bytes_in(meminfo, "MemTotal:");
	int64_t room = bytes_in(meminfo, "MemFree:") + bytes_in(meminfo, "Active(file):") +
		       bytes_in(meminfo, "Inactive(file):") + bytes_in(meminfo, "SReclaimable:");

	return total ? MAX(room - total / KEPT_PART, 0) : UNAVAILABLE;
}
