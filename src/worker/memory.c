#include "worker/memory.h"

#include "machine/topology.h"

#include <numa.h>
#include <numaif.h>
#include <sys/mman.h>

#define PAGES_PER_QUERY 256

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static int64_t page_count(const void *address, size_t size)
{
	size_t lead = (uintptr_t)address % page_size();

	if (!size)
		return 0;
	return (int64_t)((lead + size + page_size() - 1) / page_size());
}

int memory_bind(const cpus_t *nodes)
{
	unsigned long mask[NODE_WORDS];

	hwloc_bitmap_to_ulongs(nodes, NODE_WORDS, mask);
	if (set_mempolicy(MPOL_BIND, mask, NODE_BITS + 1) < 0)
		return errno;
	return 0;
}

int memory_prefer_local(void)
{
	return set_mempolicy(MPOL_LOCAL, NULL, 0) < 0 ? errno : 0;
}

static int set_range_policy(void *address, size_t size, int policy, int node)
{
	unsigned long mask[NODE_WORDS] = {0};

	if (node < 0 || node >= (int)NODE_BITS)
		return EINVAL;
	mask[node / 64] = 1UL << node % 64;
	if (mbind(address, size, policy, mask, NODE_BITS + 1, MPOL_MF_MOVE) < 0)
		return errno;
	return 0;
}

int memory_bind_range(void *address, size_t size, int node)
{
	return set_range_policy(address, size, MPOL_BIND, node);
}

int memory_prefer_range(void *address, size_t size, int node)
{
	return set_range_policy(address, size, MPOL_PREFERRED, node);
}

struct placement memory_place(void *address, size_t size, int node)
{
	struct placement placement = {.node = node, .pages = page_count(address, size)};
	volatile char *bytes = address;

	placement.bind_cause = memory_bind_range(address, size, node);
	for (size_t offset = 0, step = page_size(); offset < size; offset += step)
		bytes[offset] = 0;
	if (mlock(address, size) < 0)
		placement.lock_cause = errno;
	placement.local_pages = memory_pages_on(address, size, node);
	if (placement.local_pages < 0)
		placement.query_cause = errno;
	return placement;
}

int64_t memory_pages_on(const void *address, size_t size, int node)
{
	char *page = (char *)address - (uintptr_t)address % page_size();
	int64_t found = 0;

	for (int64_t left = page_count(address, size); left > 0; left -= PAGES_PER_QUERY) {
		size_t count = (size_t)MIN(left, PAGES_PER_QUERY);
		void *pages[PAGES_PER_QUERY];
		int nodes[PAGES_PER_QUERY];

		for (size_t i = 0; i < count; i++, page += page_size()) {
			pages[i] = page;
			nodes[i] = -1;
		}
		if (numa_move_pages(0, count, pages, NULL, nodes, 0) < 0)
			return -1;
		for (size_t i = 0; i < count; i++)
			found += nodes[i] == node;
	}
	return found;
}

void *memory_map(size_t size, bool shared)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE), -1, 0);

	return address == MAP_FAILED ? NULL : address;
}
