/* On which nodes a process's own pages are. Shared files, such as libraries, are left out. */
#pragma once

#include "machine/tasks.h"

struct node_pages {
	int node;
	int64_t bytes;
};

struct page_census {
	struct node_pages *items; /* none: unavailable */
	size_t count;
};

/* Adds the text of a numa_maps file, which it cuts up. */
void page_census_parse(char *text, struct page_census *census);
/*
 * Replaces census, unless the first process has already let go of its memory. The kernel holds each
 * process's memory lock while it counts, so this stalls them.
 */
void page_census_take(const struct pids *processes, struct page_census *census);
