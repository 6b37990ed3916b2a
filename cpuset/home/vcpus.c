#include "cpuset/home/vcpus.h"

#include "base/alloc.h"
#include "machine/containers.h"
#include "machine/host.h"

static void give(struct vcpu *vcpu, const cpus_t *cpus, cpus_t *left)
{
	cpus_add_all(vcpu->cpus, cpus);
	cpus_remove_all(left, vcpu->cpus);
}

/* One that the user has pinned into the partition keeps that CPU, and so does one that we have. */
static void give_held(const struct hierarchy *hierarchy, struct vcpu *vcpu, const char *file,
		      const struct cpu_ranks *ranks, cpus_t *left)
{
	auto_cpus cpus_t *held = hierarchy_read_cpus(hierarchy, vcpu->cgroup, file);

	if (!held || cpus_empty(held) || !cpus_within(held, left) || !cpus_empty(vcpu->cpus))
		return;
	auto_cpus cpus_t *one = cpus_only(cpu_ranks_first(ranks, held));

	give(vcpu, one, left);
}

/* The lowest CPU of a core that none has yet, while there is such a core. */
static int next_cpu(const struct cpu_ranks *ranks, const cpus_t *left)
{
	auto_cpus cpus_t *firsts = cpus_without(left, ranks->siblings);

	return hwloc_bitmap_first(cpus_empty(firsts) ? left : firsts);
}

void vcpus_divide(struct partition *partition, const struct hierarchy *hierarchy)
{
	auto_strings struct strings cgroups = {0};
	auto_cpu_ranks struct cpu_ranks ranks = {0};

	partition_drop_vcpus(partition);
	if (!partition_is_for_vcpus(partition) || partition->dormant)
		return;
	auto_cpus cpus_t *left = cpus_copy(partition->cpus);

	cpu_ranks_read("", left, &ranks);
	vm_list_vcpus(hierarchy, partition->adoption.origin, &cgroups);
	for_each_item(cgroup, &cgroups) {
		if (partition->vcpus.count < (size_t)cpus_count(left))
			*LIST_ADD(&partition->vcpus) =
				(struct vcpu){must_copy(*cgroup), cpus_new()};
		else
			partition->vcpus_left_out++;
	}
	for_each_item(vcpu, &partition->vcpus)
		give_held(hierarchy, vcpu, "cpus", &ranks, left);
	for_each_item(vcpu, &partition->vcpus)
		give_held(hierarchy, vcpu, "cpus.exclusive", &ranks, left);
	for_each_item(vcpu, &partition->vcpus) {
		if (!cpus_empty(vcpu->cpus))
			continue;
		auto_cpus cpus_t *one = cpus_only(next_cpu(&ranks, left));

		give(vcpu, one, left);
	}
	/* CPUs to spare stay reserved, and idle, in the last one's cgroup. */
	if (partition->vcpus.count)
		give(&partition->vcpus.items[partition->vcpus.count - 1], left, left);
}
