#include "cpuset/members.h"

#include "base/alloc.h"
#include "base/units.h"
#include "machine/groups.h"

#define MOST_SWEEPS 200
#define DISBAND_PATIENCE_NS (10 * NS_PER_S)

static bool is_refusal_final(pid_t tid)
{
	struct task task;

	return !task_read(tid, &task) || task.kernel || !task.movable || task.state == 'Z';
}

/* The number of tasks that moved, or that exited and so may have left a child behind. */
static int sweep_once(const struct change *change, const char *group, cpus_t *immovable,
		      struct error *error)
{
	auto_pids struct pids tids = {0};
	int found = 0;

	hierarchy_threads(change->hierarchy, "", &tids);
	for_each_item(tid, &tids) {
		if (cpus_has(immovable, *tid))
			continue;
		if (hierarchy_attach(group, *tid, error) == 0)
			change->outcome->threads++;
		else if (error->code != ESRCH && !is_refusal_final(*tid))
			return fail_prepend(error, "thread %d: ", *tid);
		else if (error->code != ESRCH)
			cpus_add(immovable, *tid);
		found++;
	}
	return found;
}

int members_sweep(const struct change *change, const char *group, struct error *error)
{
	auto_cpus cpus_t *immovable = cpus_new(); /* a set of tids */

	for (int pass = 0; pass < MOST_SWEEPS; pass++) {
		int found = sweep_once(change, group, immovable, error);

		if (found <= 0)
			return found;
	}
	return fail(error, "tasks still appear in the root cpuset after %d sweeps.", MOST_SWEEPS);
}

static char *home_of(pid_t tid)
{
	struct task task;

	while (task_read(tid, &task) && task.parent > 1) {
		auto_free char *group = group_of_task(task.parent);

		if (!group || same_text(group, GROUP_HOUSEKEEPING))
			break;
		if (!group_is_partition(group))
			return TAKE(group);
		tid = task.parent;
	}
	return must_copy("");
}

static int release(const struct change *change, const char *group, pid_t tid, struct error *error)
{
	bool guest = group_is_partition(group);
	auto_free char *home = guest ? home_of(tid) : NULL;

	if ((!home || !*home || hierarchy_return(change->hierarchy, home, tid, error) < 0) &&
	    hierarchy_return(change->hierarchy, "", tid, error) < 0)
		return error->code == ESRCH ? 0 : -1;
	change->outcome->released += guest;
	return 0;
}

static int disband_one(const struct change *change, const char *group, struct error *error)
{
	int64_t deadline = monotonic_ns() + DISBAND_PATIENCE_NS;

	for (;;) {
		auto_pids struct pids tids = {0};
		auto_free char *partition =
			hierarchy_read(change->hierarchy, group, "cpus.partition");

		hierarchy_threads(change->hierarchy, group, &tids);
		for_each_item(tid, &tids)
			if (release(change, group, *tid, error) < 0)
				return -1;
		/* Removed as a partition, its CPUs come back late, and undo the next setup. */
		if (partition && !same_text(partition, "member") &&
		    hierarchy_set(change->hierarchy, group, "cpus.partition", "member", error) < 0)
			return -1;
		if (hierarchy_delete(change->hierarchy, group, error) == 0)
			return 0;
		if (error->code != EBUSY || (!tids.count && monotonic_ns() > deadline) ||
		    monotonic_ns() > deadline + DISBAND_PATIENCE_NS)
			return -1;
		pause_ns(NS_PER_MS); /* a task forked meanwhile, or is still exiting */
	}
}

int members_disband(const struct change *change, const char *group, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree;

	hierarchy_tree(change->hierarchy, &tree);
	for (size_t i = tree.count; i-- > 1;)
		if (cgroup_is_within(tree.items[i].name, group) &&
		    disband_one(change, tree.items[i].name, error) < 0)
			return -1;
	return 0;
}
