#include "machine/bpf_ring.h"

#include <bpf/btf.h>

/* The members of the struct or union behind any typedefs; none for another type. */
static const struct btf_member *members_of(const struct btf *types, int id, size_t *count)
{
	int resolved = id < 0 ? id : btf__resolve_type(types, (uint32_t)id);
	const struct btf_type *type =
		resolved < 0 ? NULL : btf__type_by_id(types, (uint32_t)resolved);

	*count = type && btf_is_composite(type) ? btf_vlen(type) : 0;
	return *count ? btf_members(type) : NULL;
}

/* The mutex is a struct rt_mutex before Linux 5.15, and a struct rt_mutex_base since. */
static bool holds_rt_mutex(const struct btf *types, int id)
{
	size_t count;
	const struct btf_member *members = members_of(types, id, &count);

	for (size_t i = 0; i < count; i++) {
		const struct btf_type *type = btf__type_by_id(types, members[i].type);

		if (type && starts_with(btf__name_by_offset(types, type->name_off), "rt_mutex"))
			return true;
		if (holds_rt_mutex(types, (int)members[i].type))
			return true;
	}
	return false;
}

bool bpf_ring_lock_sleeps(const struct btf *types)
{
	int ring = btf__find_by_name_kind(types, "bpf_ringbuf", BTF_KIND_STRUCT);
	size_t count;
	const struct btf_member *members = members_of(types, ring, &count);

	for (size_t i = 0; i < count; i++)
		if (same_text(btf__name_by_offset(types, members[i].name_off), "spinlock"))
			return holds_rt_mutex(types, (int)members[i].type);
	/* Every affected kernel calls it that. Without the ring's type, assume the worse lock. */
	return !count &&
	       holds_rt_mutex(types, btf__find_by_name_kind(types, "spinlock_t", BTF_KIND_TYPEDEF));
}
