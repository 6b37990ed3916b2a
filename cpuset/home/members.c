#include "cpuset/home/members.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/systemd.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "machine/host.h"
#include "machine/systemd_units.h"
#include "machine/topology.h"
#include "spec/program.h"

#include <numaif.h>

#define MOST_SWEEPS 200
#define REMOVAL_PATIENCE_NS (10 * NS_PER_S)

static bool is_refusal_final(pid_t tid)
{
	struct task task;

	if (!task_read(tid, &task))
		return true;
	return task.kernel || !task.movable || task.state == 'Z';
}

/* The number of tasks that moved, or that exited and so may have left a child behind. */
static int sweep_once(const struct change *change, const char *group, struct id_set *immovable,
		      struct error *error)
{
	auto_entrance struct entrance entrance = group_entrance(change->hierarchy, group);
	auto_pids struct pids tids = {0};
	int found = 0;

	hierarchy_threads(change->hierarchy, "", &tids);
	for_each_item(tid, &tids) {
		if (id_set_has(immovable, *tid))
			continue;
		found++;
		if (entrance_admit(&entrance, *tid, error) == 0) {
			change->outcome->threads++;
			continue;
		}
		if (error->code == ESRCH)
			continue;
		if (!is_refusal_final(*tid))
			return fail_prepend(error, "thread %d: ", *tid);
		id_set_add(immovable, *tid);
	}
	return found;
}

int members_sweep(const struct change *change, const char *group, struct error *error)
{
	auto_id_set struct id_set immovable = {0};

	for (int pass = 0; pass < MOST_SWEEPS; pass++) {
		int found = sweep_once(change, group, &immovable, error);

		if (found <= 0)
			return found;
	}
	return fail(error, "tasks still appear in the root cpuset after %d sweeps.", MOST_SWEEPS);
}

/* NULL where no ancestor has a cgroup of its own. */
static char *ancestral_group(const struct change *change, pid_t tid)
{
	struct task task;

	while (task_read(tid, &task) && task.parent > 1) {
		auto_free char *group = cgroup_of_task(task.parent);

		if (!group || !*group || same_text(group, GROUP_HOUSEKEEPING))
			break;
		if (!journal_confines(change->recorded, group))
			return TAKE(group);
		tid = task.parent;
	}
	return NULL;
}

/* For a task with nowhere to go back to. v1's root would let it onto the partitions that remain. */
static const char *fallback_group(const struct change *change)
{
	if (!cpus_empty(change->reserved) && hierarchy_has(change->hierarchy, GROUP_HOUSEKEEPING))
		return GROUP_HOUSEKEEPING;
	return "";
}

static int let_out(const struct change *change, const char *group, pid_t tid,
		   struct entrance *fallback, struct error *error)
{
	bool is_member = journal_confines(change->recorded, group);
	auto_free char *home = is_member ? ancestral_group(change, tid) : NULL;
	auto_free char *parent = cgroup_parent(group);
	int status = -1;

	if (home)
		status = group_return(change->hierarchy, home, tid, error);
	/* What an adopted program has forked belongs to that program's cgroup. */
	if (status < 0 && *parent && !journal_owns(change->recorded, parent))
		status = group_return(change->hierarchy, parent, tid, error);
	if (status < 0)
		status = entrance_admit(fallback, tid, error);
	if (status < 0)
		return error->code == ESRCH ? 0 : -1;
	change->outcome->released += is_member;
	return 0;
}

int members_let_out(const struct change *change, const char *group, struct error *error)
{
	auto_entrance struct entrance fallback =
		group_entrance(change->hierarchy, fallback_group(change));
	auto_pids struct pids tids = {0};

	hierarchy_threads(change->hierarchy, group, &tids);
	for_each_item(tid, &tids)
		if (let_out(change, group, *tid, &fallback, error) < 0)
			return -1;
	return (int)tids.count;
}

/* Removed as a partition, a group's CPUs come back late, and undo the next setup. */
int members_end_partition(const struct change *change, const char *group, struct error *error)
{
	auto_free char *partition = hierarchy_read(change->hierarchy, group, "cpus.partition");

	if (!partition || same_text(partition, "member"))
		return 0;
	if (group_set(change->hierarchy, group, "cpus.partition", "member", error) == 0)
		return 0;
	if (error->code == EBUSY)
		error_append(error, CHILDREN_FIX_TYPE);
	return -1;
}

static int remove_empty(const struct change *change, const char *group, struct error *error)
{
	if (members_end_partition(change, group, error) < 0)
		return -1;
	return group_delete(change->hierarchy, group, error);
}

static int empty_and_remove(const struct change *change, const char *group, struct error *error)
{
	int64_t deadline = monotonic_ns() + REMOVAL_PATIENCE_NS;

	for (;;) {
		int found = members_let_out(change, group, error);

		if (found < 0)
			return -1;
		if (remove_empty(change, group, error) == 0)
			return 0;
		/* A task or a child group is still going. A task that forks gets more time. */
		int64_t overdue = monotonic_ns() - deadline;

		if (error->code != EBUSY || overdue > (found ? REMOVAL_PATIENCE_NS : 0))
			return -1;
		pause_ns(NS_PER_MS);
	}
}

/* Root could move them to nodes that the process's own cpuset rules out. */
static bool may_use_nodes(pid_t process, const cpus_t *nodes)
{
	auto_cpus cpus_t *allowed = task_allowed_nodes(process);

	return allowed && cpus_within(nodes, allowed);
}

/* As far as the nodes have room. Pages that stay behind cost only a warning. */
static void move_pages_of(const struct change *change, pid_t process, const cpus_t *nodes)
{
	auto_cpus cpus_t *others = cpus_read("/sys/devices/system/node", "has_memory");
	unsigned long from[NODE_WORDS];
	unsigned long to[NODE_WORDS];

	if (!others || cpus_within(others, nodes) || !may_use_nodes(process, nodes))
		return;
	cpus_remove_all(others, nodes);
	hwloc_bitmap_to_ulongs(others, NODE_WORDS, from);
	hwloc_bitmap_to_ulongs(nodes, NODE_WORDS, to);
	/* One that is exiting has no memory left, and gives EINVAL. */
	if (migrate_pages(process, NODE_BITS + 1, from, to) < 0 && errno != ESRCH &&
	    errno != EINVAL)
		strings_add(&change->outcome->warnings,
			    "not all pages of process %d could be moved to node %s: %s.", process,
			    CPUS_TEXT(nodes), strerror(errno));
}

void members_move_pages(const struct change *change, const struct partition *partition)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_pids struct pids tids = {0};
	auto_pids struct pids processes = {0};

	cgroup_tree_read_below(change->hierarchy, partition->cgroup, &tree);
	threads_below(change->hierarchy, &tree, partition->cgroup, &tids);
	processes_of_threads(&tids, &processes);
	for_each_item(process, &processes)
		move_pages_of(change, *process, partition->mems);
}

#define MOST_PASSES 20

enum moved_field {
	MOVED_FROM = 2,
	MOVED_INTO
};

static bool is_adoption_into(const struct record *record, const char *group)
{
	if (record->kind != RECORD_MOVED || !same_text(record->fields[MOVED_INTO], group))
		return false;
	return process_is_alive(record_task(record));
}

/* The cgroup that a thread or process came from, or NULL. */
static const char *origin_of(const struct change *change, pid_t tid, const char *group)
{
	for_each_item(record, &change->journal->records)
		if (record->kind == RECORD_MOVED && record_task(record).tid == tid &&
		    is_adoption_into(record, group))
			return record->fields[MOVED_FROM];
	return NULL;
}

static void record_origin(const struct change *change, pid_t tid, const char *from,
			  const char *group)
{
	struct task task;

	if (task_read(tid, &task))
		records_add_task(&change->journal->records, RECORD_MOVED,
				 (struct task_id){tid, task.born}, from, group);
}

/* A thread's origin is its process's, unless that says otherwise. */
static void record_origins(const struct change *change, const char *group, const struct pids *tids,
			   struct pids *new_processes)
{
	for_each_item(tid, tids) {
		auto_free char *from = cgroup_of_task(*tid);
		pid_t process = task_process(*tid);

		if (!from || process <= 0)
			continue;
		const char *known = origin_of(change, process, group);

		if (!known) {
			record_origin(change, process, from, group);
			*LIST_ADD(new_processes) = process;
		} else if (change->hierarchy->version == 1 && !same_text(known, from)) {
			record_origin(change, *tid, from, group);
		}
	}
}

/* v2 moves single threads only among the threaded children of the cgroup that has their process. */
static int move_in(const struct change *change, const char *group, pid_t tid, struct error *error)
{
	auto_free char *domain = cgroup_parent(group);

	if (group_move_thread(change->hierarchy, group, tid, error) == 0)
		return 0;
	if (error->code != EOPNOTSUPP || *domain)
		return -1;
	if (group_return(change->hierarchy, domain, tid, error) < 0)
		return -1;
	return group_move_thread(change->hierarchy, group, tid, error);
}

static int move_out(const struct change *change, const char *group, pid_t tid, struct error *error)
{
	auto_free char *domain = cgroup_parent(group);
	const char *origin = origin_of(change, tid, group);

	if (change->hierarchy->version == 2)
		return group_move_thread(change->hierarchy, domain, tid, error);
	if (!origin)
		origin = origin_of(change, task_process(tid), group);
	if (origin && *origin && group_move_thread(change->hierarchy, origin, tid, error) == 0)
		return 0;
	return group_move_thread(change->hierarchy, fallback_group(change), tid, error);
}

typedef int mover(const struct change *change, const char *group, pid_t tid, struct error *error);

static int move_each(const struct change *change, const char *group, const struct pids *tids,
		     mover *move, struct error *error)
{
	for_each_item(tid, tids) {
		if (move(change, group, *tid, error) == 0)
			change->outcome->threads++;
		else if (error->code != ESRCH)
			return fail_prepend(error, "thread %d: ", *tid);
	}
	return 0;
}

/* Gives the number of threads that had to move. */
static int gather_once(const struct change *change, const struct partition *partition,
		       struct error *error)
{
	auto_pids struct pids new_processes = {0};
	auto_strays struct strays strays = {0};
	const char *group = partition->cgroup;

	program_find_strays(partition, change->hierarchy, &strays);
	record_origins(change, group, &strays.outside, &new_processes);
	if (change_commit(change, error) < 0)
		return -1;
	if (move_each(change, group, &strays.outside, move_in, error) < 0)
		return -1;
	if (move_each(change, group, &strays.inside, move_out, error) < 0)
		return -1;
	/* They were born with a rule's CPUs, which the kernel would remember. */
	for_each_item(tid, &strays.inside)
		if (partition->rules.count)
			task_set_affinity(*tid, NULL);
	for_each_item(process, &new_processes)
		move_pages_of(change, *process, partition->mems);
	return (int)(strays.outside.count + strays.inside.count);
}

int members_gather(const struct change *change, const struct partition *partition,
		   struct error *error)
{
	int moved = 1;

	for (int pass = 0; pass < MOST_PASSES && moved > 0; pass++)
		moved = gather_once(change, partition, error);
	return MIN(moved, 0);
}

/* Its scope has ended meanwhile. The limits of the slice above can still hold. */
static int return_to_new_scope(const char *origin, pid_t process, struct error *error)
{
	auto_free char *unit = system_unit_above(origin);

	if (!unit || !machine_runs_systemd())
		return -1;
	auto_free char *slice = slice_of_cgroup(unit);

	return systemd_make_scope("adopted-", slice, process, error);
}

/* For a process that left its cgroup. */
static void return_processes(const struct change *change, const char *group)
{
	auto_free char *domain = cgroup_parent(group);
	struct error error;

	for_each_item(record, &change->journal->records) {
		if (!is_adoption_into(record, group) ||
		    same_text(record->fields[MOVED_FROM], domain))
			continue;
		pid_t process = record_task(record).tid;
		const char *origin = record->fields[MOVED_FROM];

		if (group_return(change->hierarchy, origin, process, &error) == 0) {
			change->outcome->released++;
		} else if (error.code == ENOENT) {
			bool has_scope = return_to_new_scope(origin, process, &error) == 0;

			strings_add(&change->outcome->warnings,
				    "process %d cannot go back to cgroup /%s, which is gone.%s",
				    process, origin,
				    has_scope ? " It has a new scope in the same slice." : "");
		} else if (error.code != ESRCH) {
			strings_add(&change->outcome->failures, "%s", error.message);
		}
	}
}

static int send_back_adopted(const struct change *change, const char *group, struct error *error)
{
	auto_pids struct pids tids = {0};

	if (change->hierarchy->version == 2)
		return_processes(change, group);
	hierarchy_threads(change->hierarchy, group, &tids);
	for_each_item(tid, &tids) {
		if (!origin_of(change, task_process(*tid), group))
			continue;
		if (move_out(change, group, *tid, error) == 0)
			change->outcome->released++;
		else if (error->code != ESRCH)
			return -1;
	}
	return 0;
}

int members_remove_group(const struct change *change, const char *group, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	if (send_back_adopted(change, group, error) < 0)
		return -1;
	cgroup_tree_read_outline(change->hierarchy, &tree);
	for (size_t i = tree.count; i-- > 1;) {
		const char *name = tree.items[i].name;

		if (cgroup_is_within(name, group) && empty_and_remove(change, name, error) < 0)
			return -1;
	}
	return 0;
}

void members_carry_over(const struct records *from, const struct spec *spec, struct records *to)
{
	for_each_item(record, from)
		for_each_item(partition, spec)
			if (is_adoption_into(record, partition->cgroup))
				records_add_copy(to, record);
}
