#include "machine/pileup.h"

#include "base/alloc.h"

/* A thread that runs counts for more than one that is pinned there, and that for more than a
 * sleeper. */
#define WEIGHT_OF_RUNNING 1000000
#define WEIGHT_OF_PINNED 1000

void pileup_find(const struct pids *tids, const cpus_t *cpus, struct pileup *pileup)
{
	auto_free int *running = must_alloc((size_t)hwloc_bitmap_last(cpus) + 1, sizeof(int));
	auto_cpus cpus_t *idle = cpus_copy(cpus);
	auto_pileup struct pileup busy = {0};
	struct task task;

	for_each_item(tid, tids) {
		if (!task_read(*tid, &task) || task.state != 'R' || !cpus_has(cpus, task.cpu))
			continue;
		*LIST_ADD(&busy) = (struct waiter){.tid = *tid, .cpu = task.cpu};
		running[task.cpu]++;
		hwloc_bitmap_clr(idle, (unsigned)task.cpu);
	}
	/* The youngest go first, as they have least in the cache. */
	for (size_t i = busy.count; i-- > 0 && !cpus_empty(idle);) {
		struct waiter waiter = busy.items[i];
		auto_cpus cpus_t *open = running[waiter.cpu] > 1 ? task_affinity(waiter.tid) : NULL;

		if (!open || !cpus_overlap(open, idle))
			continue;
		cpus_keep_only(open, idle);
		waiter.idle_cpu = hwloc_bitmap_first(open);
		hwloc_bitmap_clr(idle, (unsigned)waiter.idle_cpu);
		running[waiter.cpu]--;
		*LIST_ADD(pileup) = waiter;
	}
}

void pileup_free(struct pileup *pileup)
{
	free(pileup->items);
	*pileup = (struct pileup){0};
}

int freest_cpu(const struct pids *tids, const cpus_t *cpus)
{
	auto_free int64_t *weights =
		must_alloc((size_t)hwloc_bitmap_last(cpus) + 1, sizeof(int64_t));
	auto_cpus cpus_t *allowed = cpus_new();
	int freest = hwloc_bitmap_first(cpus);
	struct task task;

	for_each_item(tid, tids) {
		if (!task_read(*tid, &task) || task.state == 'Z' || !cpus_has(cpus, task.cpu))
			continue;
		weights[task.cpu] += task.state == 'R' ? WEIGHT_OF_RUNNING : 1;
		if (task_read_affinity(*tid, allowed) && cpus_count(allowed) == 1)
			weights[task.cpu] += WEIGHT_OF_PINNED;
	}
	for_each_cpu(cpu, cpus)
		if (weights[cpu] < weights[freest])
			freest = cpu;
	return freest;
}
