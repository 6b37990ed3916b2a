/* The library's qc_memory: memory on the calling thread's node. */
#include "lib/fork_copy.h"
#include "machine/topology.h"
#include "quietcore.h"
#include "worker/memory.h"

#include <sched.h>
#include <sys/mman.h>

struct qc_memory {
	struct mapping mapping;
	struct placement placement;
};

static int local_node(void)
{
	auto_topology struct topology topology;
	struct error error;

	if (topology_load(&topology, NULL, WITHOUT_CACHES, &error) < 0)
		return NO_NODE;
	return topology_memory_node(&topology, sched_getcpu());
}

qc_memory *qc_memory_new(size_t size)
{
	auto_free qc_memory *memory = calloc(1, sizeof(*memory));

	if (!memory)
		return NULL;
	int node = local_node();
	void *data = memory_map(size, false);

	if (!data)
		return NULL;
	memory->placement = memory_place(data, size, node);
	memory->mapping = (struct mapping){.data = data, .size = size, .node = node};
	/* Where a container forbids mbind(), a fork is not to try it again. */
	if (memory->placement.bind_cause)
		memory->mapping.node = NO_NODE;
	fork_copy_add(&memory->mapping);
	return TAKE(memory);
}

void *qc_memory_data(const qc_memory *memory)
{
	return memory->mapping.data;
}

int qc_memory_node(const qc_memory *memory)
{
	return memory->placement.node == NO_NODE ? -ENODEV : memory->placement.node;
}

int qc_memory_check_bound(const qc_memory *memory)
{
	return -memory->placement.bind_cause;
}

int qc_memory_check_locked(const qc_memory *memory)
{
	return -memory->placement.lock_cause;
}

int64_t qc_memory_pages(const qc_memory *memory)
{
	return memory->placement.pages;
}

int64_t qc_memory_pages_on(const qc_memory *memory, int node)
{
	if (node < 0)
		return -EINVAL;
	int64_t pages = memory_pages_on(memory->mapping.data, memory->mapping.size, node);

	return pages < 0 ? -errno : pages;
}

void qc_memory_free(qc_memory *memory)
{
	if (!memory)
		return;
	fork_copy_remove(&memory->mapping);
	munmap(memory->mapping.data, memory->mapping.size);
	free(memory);
}
