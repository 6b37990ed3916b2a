/*
 * The steps that give threads what their rules say, and that free them again. Threads come and go,
 * so each takes a survey of its own, journals what that found, and only then makes the changes.
 */
#include "cpuset/apply/apply.h"

#include "base/alloc.h"
#include "base/file.h"
#include "cpuset/plan/threads.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/value.h"
#include "machine/groups.h"
#include "machine/irqs.h"

#include <sys/stat.h>

/* A thread that is born during a pass may need another; one that keeps forking must not hold us. */
#define MOST_PASSES 4

static int set_policy(const struct thread_change *thread, struct error *error)
{
	const struct task *task = &thread->task;
	/* Its children would otherwise be born as spinners on its CPU. */
	struct policy wanted = {SCHED_FIFO | SCHED_RESET_ON_FORK, thread->ruling.fifo};
	struct policy now;

	if (!thread->ruling.fifo)
		wanted = thread->ruling.own_policy;
	if (sched_setscheduler(task->tid, wanted.kind, &(struct sched_param){wanted.priority}) <
	    0) {
		if (errno == ESRCH)
			return 0;
		error_set(error, false, errno, "cannot give thread %d (%s) priority %d", task->tid,
			  task->name, wanted.priority);
		if (error->code == EPERM && thread->ruling.fifo)
			error_append(error, " With CONFIG_RT_GROUP_SCHED, its cpu cgroup needs "
					    "real-time runtime.");
		return -1;
	}
	if (policy_read(task->tid, &now) && now.priority != wanted.priority)
		return fail(error, "thread %d (%s) took priority %d, but now has %d.", task->tid,
			    task->name, wanted.priority, now.priority);
	return 0;
}

static int move_to_cgroup(const struct change *change, const struct thread_change *thread,
			  struct error *error)
{
	auto_free char *path = must_format("%s/%s", change->hierarchy->mount, thread->cgroup);

	if (same_text(cgroup_leaf(thread->cgroup), KERNEL_THREADS_GROUP) && mkdir(path, 0755) < 0 &&
	    errno != EEXIST)
		return fail_errno(error, "cannot create cgroup /%s", thread->cgroup);
	if (group_return(change->hierarchy, thread->cgroup, thread->task.tid, error) == 0 ||
	    error->code == ESRCH)
		return 0;
	return fail_prepend(error, "kernel thread %s: ", thread->task.name);
}

/* The next pass reads the CPUs back. */
static int set_cpus(const struct change *change, const struct thread_change *thread,
		    struct error *error)
{
	const struct ruling *ruling = &thread->ruling;
	auto_cpus cpus_t *now = task_affinity(thread->task.tid);
	const cpus_t *cpus = thread->frees ? ruling->own_cpus : ruling->cpus;

	if (!now || !cpus_equal(now, thread->seen)) /* it has just pinned itself */
		return 0;
	if (thread->cgroup && move_to_cgroup(change, thread, error) < 0)
		return -1;
	if (task_set_affinity(thread->task.tid, cpus_empty(cpus) ? NULL : cpus) == 0)
		return 0;
	/* Its own CPUs may be reserved, or its cgroup may have changed meanwhile. */
	if (errno == ESRCH || (errno == EINVAL && task_set_affinity(thread->task.tid, NULL) == 0))
		return 0;
	return fail_errno(error, "cannot set the CPUs of thread %d (%s)", thread->task.tid,
			  thread->task.name);
}

static void record(const struct change *change, const struct thread_change *thread)
{
	struct records *records = &change->journal->records;

	ruling_record(&thread->ruling, records);
	/* What we gave may have been taken for a member's own pin, which would come back. */
	if (thread->sets_cpus && cpus_empty(thread->ruling.cpus))
		records_add_task(records, RECORD_MEMBER, thread->ruling.task, "", NULL);
}

/* No thread has a priority until all are on their CPUs. One's trouble is no other's. */
static int make_changes(const struct change *change, const struct thread_survey *survey,
			bool only_frees, struct error *error)
{
	int status = 0;

	for_each_item(thread, &survey->changes) {
		if (only_frees && !thread->frees)
			continue;
		change->outcome->threads += thread->is_drift;
		if (thread->sets_policy && !thread->ruling.fifo && set_policy(thread, error) < 0)
			status = -1;
		if (thread->sets_cpus && set_cpus(change, thread, error) < 0)
			status = -1;
	}
	for_each_item(thread, &survey->changes)
		if (!only_frees && status == 0 && thread->sets_policy && thread->ruling.fifo)
			status = set_policy(thread, error);
	return status;
}

/* Each change of a partition resets such a thread. Its IRQ's CPUs, written again, bring it back. */
static void recall_irq_threads(const struct id_set *irqs)
{
	struct error ignored;

	for_each_id(number, irqs) {
		auto_free char *path = irq_path(number);
		auto_free char *cpus = file_read("%s", path);

		if (cpus)
			value_write(path, cpus, &ignored);
	}
}

/* Gives whether it changed any thread. */
static int run_pass(const struct change *change, bool only_frees, struct error *error)
{
	auto_thread_survey struct thread_survey survey;
	bool acts = false;

	thread_survey_take(change->hierarchy, &change->journal->records, change->recorded,
			   change->spec, &survey);
	for_each_item(thread, &survey.changes) {
		if (only_frees && !thread->frees)
			continue;
		record(change, thread);
		acts |= thread->sets_cpus || thread->sets_policy;
	}
	if (change_commit(change, error) < 0 ||
	    make_changes(change, &survey, only_frees, error) < 0)
		return -1;
	if (!acts && !only_frees)
		recall_irq_threads(&survey.lagging_irqs);
	return acts;
}

int threads_apply(const struct change *change, bool only_frees, struct error *error)
{
	int status = 1;

	for (int pass = 0; pass < MOST_PASSES && status > 0; pass++)
		status = run_pass(change, only_frees, error);
	return MIN(status, 0);
}
