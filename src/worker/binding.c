#include "worker/binding.h"

#include "machine/tasks.h"

static int thread_confine(const cpus_t *cpus, struct error *error)
{
	if (task_set_affinity(0, cpus) < 0 && errno != EINVAL)
		return fail_errno(error, "cannot run on CPUs %s", CPUS_TEXT(cpus));
	auto_cpus cpus_t *now = task_affinity(0);

	if (now && cpus_equal(now, cpus))
		return 0;
	error_set(error, false, 0,
		  "cannot run on CPUs %s: offline, or outside this process's cpuset.",
		  CPUS_TEXT(cpus));
	error->code = EINVAL;
	return -1;
}

int binding_enter(const struct binding *binding, struct error *error)
{
	if (binding->group && binding->attach(binding, error) < 0)
		return -1;
	if (binding->choose_cpu)
		binding->choose_cpu(binding);
	if (binding->cpus)
		return thread_confine(binding->cpus, error);
	/* Newer kernels keep an inherited pin across the move. */
	if (task_set_affinity(0, NULL) < 0)
		return fail_errno(error, "cannot clear the inherited CPU affinity");
	return 0;
}

int thread_pin(int cpu, struct error *error)
{
	auto_cpus cpus_t *only = hwloc_bitmap_alloc();

	if (!only || hwloc_bitmap_only(only, (unsigned)cpu) < 0)
		return fail_errno(error, "cannot pin to CPU %d", cpu);
	return thread_confine(only, error);
}

int thread_set_fifo(int priority, struct error *error)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority}) == 0)
		return 0;
	error_set(error, false, errno, "SCHED_FIFO at priority %d was refused", priority);
	return fail_append(error, " It needs root or a high enough 'ulimit -r', and a cpu cgroup "
				  "with real-time runtime.");
}
