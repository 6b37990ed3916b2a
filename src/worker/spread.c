#include "worker/spread.h"

/* A thread that has only just woken is not yet a crowd. */
#define POLLS_TO_BELIEVE 3

static void pin_thread(pid_t tid, int cpu)
{
	auto_cpus cpus_t *only = cpus_only(cpu);

	task_set_affinity(tid, only); /* it may have exited */
}

static void place_newcomers(struct spreader *spreader, const struct observer *observer)
{
	for_each_item(thread, &observer->threads) {
		if (thread->exited || cpus_has(spreader->placed, thread->task.tid))
			continue;
		cpus_add(spreader->placed, thread->task.tid);
		spreader->last_cpu = hwloc_bitmap_next(spreader->cpus, spreader->last_cpu);
		if (spreader->last_cpu < 0)
			spreader->last_cpu = hwloc_bitmap_first(spreader->cpus);
		pin_thread(thread->task.tid, spreader->last_cpu);
	}
}

void spreader_update(struct spreader *spreader, const struct observer *observer)
{
	auto_cpus cpus_t *idle = cpus_copy(spreader->cpus);
	pid_t extra = 0;

	for_each_item(thread, &observer->threads) {
		if (thread->exited || thread->task.state != 'R')
			continue;
		if (!cpus_has(idle, thread->task.cpu))
			extra = thread->task.tid;
		hwloc_bitmap_clr(idle, (unsigned)thread->task.cpu);
	}
	spreader->crowded_polls = extra && !cpus_empty(idle) ? spreader->crowded_polls + 1 : 0;
	if (spreader->pin)
		place_newcomers(spreader, observer);
	if (spreader->crowded_polls < POLLS_TO_BELIEVE)
		return;
	if (spreader->pin)
		pin_thread(extra, hwloc_bitmap_first(idle));
	else
		spreader->crowded = true;
	spreader->crowded_polls = 0;
}
