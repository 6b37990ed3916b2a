/*
 * Keeps mappings out of copy-on-write. fork() makes each private page read-only, locked or not, so
 * the parent's next write would fault and could move the page. The child gets a copy instead.
 */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

struct mapping {
	void *data; /* private and anonymous */
	size_t size;
	int node;   /* that it is bound to, or NO_NODE */
	void *copy; /* during a fork, what the child gets; else NULL */
	LIST_ENTRY(mapping) link;
};

/* The caller keeps the mapping, and the struct, until it has removed them. Any thread may call. */
void fork_copy_add(struct mapping *mapping);
void fork_copy_remove(struct mapping *mapping);
