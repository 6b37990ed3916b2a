/* Sets of CPUs or memory nodes, of any size, in the kernel's list and mask notations. */
#pragma once

#include "base/error.h"

#include <hwloc.h>

typedef struct hwloc_bitmap_s cpus_t;

/* Far beyond any kernel's limit; it keeps a mistyped range from filling memory. */
#define CPUS_HIGHEST_NUMBER 1048575

#define for_each_cpu(cpu, set)                                                                     \
	for (int cpu = hwloc_bitmap_first(set); (cpu) >= 0; (cpu) = hwloc_bitmap_next(set, cpu))

static inline void cleanup_cpus(cpus_t **set)
{
	hwloc_bitmap_free(*set);
}
#define auto_cpus CLEANUP(cleanup_cpus)

static inline int cpus_count(const cpus_t *set)
{
	return hwloc_bitmap_weight(set);
}

static inline bool cpus_empty(const cpus_t *set)
{
	return hwloc_bitmap_iszero(set);
}

static inline bool cpus_has(const cpus_t *set, int cpu)
{
	return cpu >= 0 && hwloc_bitmap_isset(set, (unsigned)cpu);
}

static inline void cpus_add(cpus_t *set, int cpu)
{
	hwloc_bitmap_set(set, (unsigned)cpu);
}

static inline bool cpus_equal(const cpus_t *left, const cpus_t *right)
{
	return hwloc_bitmap_isequal(left, right);
}

static inline bool cpus_overlap(const cpus_t *left, const cpus_t *right)
{
	return hwloc_bitmap_intersects(left, right);
}

static inline bool cpus_within(const cpus_t *part, const cpus_t *whole)
{
	return hwloc_bitmap_isincluded(part, whole);
}

/* Each of these changes set. */
static inline void cpus_add_all(cpus_t *set, const cpus_t *added)
{
	hwloc_bitmap_or(set, set, added);
}

static inline void cpus_remove_all(cpus_t *set, const cpus_t *removed)
{
	hwloc_bitmap_andnot(set, set, removed);
}

static inline void cpus_keep_only(cpus_t *set, const cpus_t *kept)
{
	hwloc_bitmap_and(set, set, kept);
}

/* Each of these makes a new set, and ends the program when memory is out. */
cpus_t *cpus_new(void);
cpus_t *cpus_only(int cpu);
cpus_t *cpus_copy(const cpus_t *set);
cpus_t *cpus_union(const cpus_t *left, const cpus_t *right);
cpus_t *cpus_common(const cpus_t *left, const cpus_t *right);
cpus_t *cpus_without(const cpus_t *set, const cpus_t *removed);
/* set less avoided; or fallback, where that would leave no CPU of fallback. */
cpus_t *cpus_avoiding(const cpus_t *set, const cpus_t *avoided, const cpus_t *fallback);

/* A user's list, such as "2,4-6" or "0-7:2". An empty one is an error. */
cpus_t *cpus_parse(const char *text, struct error *error);
/* The kernel's list, which may be empty. NULL if text is NULL or no list. */
cpus_t *cpus_from_list(const char *text);
/* The same, but empty where that gives NULL. */
cpus_t *cpus_from_list_or_empty(const char *text);
/* The kernel's hexadecimal mask, in groups of 32 bits. NULL if text is NULL or no mask. */
cpus_t *cpus_from_mask(const char *text);
/* The list in the file folder/name. NULL if it cannot be read. */
cpus_t *cpus_read(const char *folder, const char *name);

char *cpus_to_list(const cpus_t *set);
char *cpus_to_mask(const cpus_t *set);

/* For messages only: a very long list ends in "...". */
struct cpus_text {
	char text[256];
};
struct cpus_text cpus_describe(const cpus_t *set);
#define CPUS_TEXT(set) (cpus_describe(set).text)
