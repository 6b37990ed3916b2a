#include "cpuset/realtime.h"

#include "base/alloc.h"
#include "machine/describe.h"
#include "machine/groups.h"

static void suspend_thread(const struct change *change, pid_t tid)
{
	int policy = sched_getscheduler(tid), kind = policy & ~SCHED_RESET_ON_FORK;
	struct sched_param parameters;
	struct error ignored;
	struct task task;

	if ((kind != SCHED_FIFO && kind != SCHED_RR) || sched_getparam(tid, &parameters) < 0 ||
	    !task_read(tid, &task))
		return;
	auto_free char *number = must_format("%d", tid), *born = must_format("%" PRIu64, task.born);
	auto_free char *old_policy = must_format("%d", policy);
	auto_free char *priority = must_format("%d", parameters.sched_priority);

	journal_add(change->journal, RECORD_REALTIME, number, born, old_policy, priority);
	journal_commit(
		change->journal,
		&ignored); /* as for the rest of teardown, a full /run is no reason to hang */
	sched_setscheduler(tid, SCHED_OTHER, &(struct sched_param){0});
}

void realtime_suspend(const struct change *change)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_pids struct pids tids = {0};

	if (machine_rt_throttle_ns("") != 0)
		return;
	hierarchy_tree(change->hierarchy, &tree);
	for_each_item(entry, &tree)
		if (group_is_partition(entry->name))
			hierarchy_threads(change->hierarchy, entry->name, &tids);
	for_each_item(tid, &tids)
		suspend_thread(change, *tid);
}

void realtime_resume(const struct change *change)
{
	for_each_item(record, &change->journal->records) {
		if (record->kind != RECORD_REALTIME)
			continue;
		pid_t tid = (pid_t)strtol(record->fields[0], NULL, 10);
		int policy = (int)strtol(record->fields[2], NULL, 10);
		struct sched_param parameters = {(int)strtol(record->fields[3], NULL, 10)};

		/* A thread that has chosen another policy meanwhile keeps it. */
		if (!task_is_alive(tid, strtoull(record->fields[1], NULL, 10)) ||
		    sched_getscheduler(tid) != SCHED_OTHER)
			continue;
		sched_setscheduler(tid, policy, &parameters);
		if (sched_getscheduler(tid) == SCHED_OTHER)
			notes_add(&change->outcome->failures,
				  "cannot give thread %d its real-time priority again.", tid);
	}
}
