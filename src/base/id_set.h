/* A set of small numbers that are not CPUs: IRQs, or thread ids. It starts as {0}. */
#pragma once

#include "base/common.h"

struct id_set {
	struct hwloc_bitmap_s *bits;
};

void id_set_add(struct id_set *set, int id);
void id_set_remove(struct id_set *set, int id);
/* Adds a list such as "0-15,24". Text that is no list adds nothing. */
void id_set_add_list(struct id_set *set, const char *list);
bool id_set_has(const struct id_set *set, int id);
/* The lowest id above after, or -1. */
int id_set_next(const struct id_set *set, int after);
char *id_set_to_list(const struct id_set *set);
void id_set_free(struct id_set *set);
#define auto_id_set CLEANUP(id_set_free)

#define for_each_id(id, set)                                                                       \
	for (int id = id_set_next(set, -1); (id) >= 0; (id) = id_set_next(set, id))
