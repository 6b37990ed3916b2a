#include "base/id_set.h"

#include "base/alloc.h"
#include "base/cpus.h"

static hwloc_bitmap_t bits_of(struct id_set *set)
{
	if (!set->bits)
		set->bits = must(hwloc_bitmap_alloc());
	return set->bits;
}

void id_set_add(struct id_set *set, int id)
{
	hwloc_bitmap_set(bits_of(set), (unsigned)id);
}

void id_set_remove(struct id_set *set, int id)
{
	hwloc_bitmap_clr(bits_of(set), (unsigned)id);
}

void id_set_add_list(struct id_set *set, const char *list)
{
	hwloc_bitmap_t bits = bits_of(set);
	hwloc_bitmap_t more = cpus_from_list(list);

	if (more)
		hwloc_bitmap_or(bits, bits, more);
	hwloc_bitmap_free(more);
}

bool id_set_has(const struct id_set *set, int id)
{
	return set->bits && id >= 0 && hwloc_bitmap_isset(set->bits, (unsigned)id);
}

int id_set_next(const struct id_set *set, int after)
{
	if (!set->bits)
		return -1;
	return hwloc_bitmap_next(set->bits, after);
}

char *id_set_to_list(const struct id_set *set)
{
	if (!set->bits)
		return must_copy("");
	return cpus_to_list(set->bits);
}

void id_set_free(struct id_set *set)
{
	hwloc_bitmap_free(set->bits);
	set->bits = NULL;
}
