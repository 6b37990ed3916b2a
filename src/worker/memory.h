/* Node-local memory, through libnuma's calls that report errors rather than print them. */
#pragma once

#include "base/cpus.h"

/* What became of a request for local memory. Each cause is an errno, or 0. */
struct placement {
	int node;
	int64_t pages;
	int64_t local_pages; /* UNAVAILABLE unless the kernel was asked, and answered */
	int bind_cause, lock_cause, query_cause;
};

/* Binds the calling thread's future allocations. Gives an errno, or 0. */
int memory_bind(const cpus_t *nodes);
/* Has them come from the nearest node that has room, and NUMA balancing leave them alone. */
int memory_prefer_local(void);
/* Each moves the range's pages to node, and has new ones come from it. Gives an errno, or 0. */
int memory_bind_range(void *address, size_t size, int node);
int memory_prefer_range(void *address, size_t size, int node); /* unless it is full */
/* Binds, touches and locks a fresh mapping, then asks where its pages are. */
struct placement memory_place(void *address, size_t size, int node);
/* How many of the range's pages are on node. -1 and errno if the kernel will not say. */
int64_t memory_pages_on(const void *address, size_t size, int node);
/* A zeroed, untouched mapping; shared ones stay shared across fork. NULL and errno on failure. */
void *memory_map(size_t size, bool shared);
