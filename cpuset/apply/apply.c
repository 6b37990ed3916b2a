#include "cpuset/apply/apply.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "cpuset/apply/lingering.h"
#include "cpuset/home/home.h"
#include "cpuset/home/members.h"
#include "cpuset/write/cgroups.h"
#include "cpuset/write/systemd.h"
#include "cpuset/write/value.h"
#include "machine/cgroup_tree.h"
#include "machine/host.h"
#include "machine/kernel.h"
#include "machine/systemd_units.h"

#define OLD_WORKERS_PATIENCE_NS (10 * NS_PER_S)

/* Switches cpuset on and off for the children of a cgroup that is not ours. "" is the root. */

static int controller_enable(const struct change *change, const char *group, struct error *error)
{
	if (*group)
		journal_add(change->journal, RECORD_DELEGATED, group, "1");
	else
		journal_add(change->journal, RECORD_CONTROLLER, NULL);
	if (change_commit(change, error) < 0)
		return -1;
	return group_delegate(change->hierarchy, group, true, error);
}

static bool uses_controller(const struct cgroup_entry *entry)
{
	if (!cpus_empty(entry->claimed) || !cpus_empty(entry->mems) ||
	    !cpus_empty(entry->exclusive))
		return true;
	return entry->delegates || cgroup_is_exclusive(entry);
}

/* While tasks are in a cgroup that we narrowed, its list can be widened, but not emptied. */
static bool has_our_leftover_list(const struct change *change, const struct cgroup_entry *entry,
				  const char *file, const cpus_t *all)
{
	auto_free char *path = hierarchy_path(change->hierarchy, entry->name, file);
	const struct saved_value *saved = saved_value_find(change->recorded, path);

	if (!all || !saved || !saved->written.count || *saved->original)
		return false;
	auto_cpus cpus_t *list = hierarchy_read_cpus(change->hierarchy, entry->name, file);

	return list && cpus_within(all, list);
}

/* A child of group that has come to use the controller, or NULL. */
static const struct cgroup_entry *find_user(const struct change *change,
					    const struct cgroup_tree *tree, const char *group)
{
	auto_cpus cpus_t *nodes = hierarchy_read_cpus(change->hierarchy, "", "mems.effective");
	auto_cpus cpus_t *online = machine_online_cpus();

	cpus_remove_all(online, change->reserved);
	for_each_item(entry, tree) {
		auto_free char *parent = cgroup_parent(entry->name);

		if (!*entry->name || !same_text(parent, group))
			continue;
		cgroup_read_details(change->hierarchy, entry);
		/* A slice of ours may be left with a list that only this can clear. */
		if (slice_is_ours(entry->name) && !entry->delegates && !cgroup_is_exclusive(entry))
			continue;
		if (has_our_leftover_list(change, entry, "cpus", online))
			hwloc_bitmap_zero(entry->claimed);
		if (has_our_leftover_list(change, entry, "mems", nodes))
			hwloc_bitmap_zero(entry->mems);
		if (uses_controller(entry))
			return entry;
	}
	return NULL;
}

/*
 * systemd remembers which controllers it has enabled. Switched off behind its back, cpuset would
 * stay off for the next unit with AllowedCPUs=.
 */
static int switch_off(const struct change *change, const char *group, struct error *error)
{
	auto_free char *unit = system_unit_above(group);
	bool is_systemds = machine_runs_systemd() && !unit && (!*group || unit_is_slice(group));

	if (!is_systemds)
		return group_delegate(change->hierarchy, group, false, error);
	if (lingering_review_cpuset(change->hierarchy, group, error) < 0)
		return -1;
	if (hierarchy_delegates(change->hierarchy, group))
		strings_add(
			&change->outcome->kept,
			"the cpuset controller stays enabled in /%s, as a unit there now uses it",
			group);
	return 0;
}

/*
 * It stays on, with a note, for anyone who has come to use it. Disabling it would silently drop a
 * limit or a partition that someone has set since.
 */
static int controller_disable(const struct change *change, const char *group, struct error *error)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};

	cgroup_tree_read_outline(change->hierarchy, &tree);
	const struct cgroup_entry *user = find_user(change, &tree, group);

	if (user && journal_owns(change->recorded, user->name))
		return fail(error, "the cpuset controller stays enabled while /%s remains.",
			    user->name);
	if (user)
		strings_add(&change->outcome->kept,
			    "the cpuset controller stays enabled, as cgroup /%s now uses it",
			    user->name);
	else if (switch_off(change, group, error) < 0 && error->code != ENOENT)
		return -1;
	if (*group)
		journal_add(change->journal, RECORD_DELEGATED, group, "0");
	return 0;
}

/* Runs the steps that rid a new partition's CPUs of the kernel's periodic work. */

/* Pressure averages are updated every 2 s, and the timer wheel may be an eighth late. */
#define DRAIN_NS (2500 * NS_PER_MS)

static void list_switches(const cpus_t *cpus, struct strings *switches, struct strings *warnings)
{
	for_each_cpu(cpu, cpus) {
		auto_free char *path = must_format(CPU_LISTS "/cpu%d/online", cpu);
		auto_free char *online = file_read("%s", path);

		if (same_text(online, "1"))
			strings_add(switches, "%s", path);
		else
			strings_add(warnings, "CPU %d cannot go offline, so it keeps its timers.",
				    cpu);
	}
}

static int take_offline(const struct strings *switches, struct error *error)
{
	for_each_item(path, switches)
		if (value_change(*path, VALUE_TEXT, "0", error) < 0)
			return -1;
	return 0;
}

static int bring_online(const struct strings *switches, struct error *error)
{
	int status = 0;

	for_each_item(path, switches)
		if (value_change(*path, VALUE_TEXT, "1", error) < 0)
			status = -1;
	return status;
}

/* Takes all the CPUs of a list offline, and then online. Those that cannot go get a warning. */
static int cycle_cpus(const struct change *change, const cpus_t *cpus, struct error *error)
{
	const char *type = value_type_name(VALUE_TEXT);
	auto_strings struct strings switches = {0};

	list_switches(cpus, &switches, &change->outcome->warnings);
	for_each_item(path, &switches)
		journal_add(change->journal, RECORD_SET, *path, type, "1", "0");
	if (change_commit(change, error) < 0)
		return -1;
	/* All are off at once, so that none inherits another's timers. */
	int status = take_offline(&switches, error);

	if (bring_online(&switches, error) < 0)
		return -1;
	/* From here on, a CPU that is offline is someone else's doing. */
	for_each_item(path, &switches)
		journal_add(change->journal, RECORD_SEEN, *path, type, "1");
	if (status < 0)
		return -1;
	return change_commit(change, error);
}

/* For a group that goes with its partition. A kernel without the switch needs nothing. */
static int stop_pressure(const struct change *change, const char *group, struct error *error)
{
	auto_free char *path = hierarchy_path(change->hierarchy, group, "cgroup.pressure");

	if (!file_exists("%s", path))
		return 0;
	return value_change(path, VALUE_TEXT, "0", error);
}

/*
 * With real-time throttling or the fair server off, a SCHED_FIFO thread that never yields starves
 * the kernel work that a cgroup change waits for. So such threads are lowered while their partition
 * is removed.
 */

static void suspend_thread(const struct change *change, pid_t tid)
{
	int policy = sched_getscheduler(tid);
	struct sched_param parameters;
	struct error ignored;
	struct task task;

	if (!policy_is_realtime(policy))
		return;
	if (sched_getparam(tid, &parameters) < 0)
		return;
	if (!task_read(tid, &task))
		return;
	auto_free char *old_policy = must_format("%d", policy);
	auto_free char *priority = must_format("%d", parameters.sched_priority);

	records_add_task(&change->journal->records, RECORD_REALTIME,
			 (struct task_id){tid, task.born}, old_policy, priority);
	/* A full /run is no reason to hang. */
	journal_commit(change->journal, &ignored);
	sched_setscheduler(tid, SCHED_OTHER, &(struct sched_param){0});
}

static bool is_going(const struct change *change, const char *cgroup)
{
	for_each_item(partition, change->spec)
		if (!partition->dormant && partition_contains(partition, cgroup))
			return false;
	return journal_confines(change->recorded, cgroup);
}

static bool removes_a_partition(const struct change *change)
{
	for_each_item(group, &change->recorded->groups)
		if (is_going(change, *group))
			return true;
	return false;
}

static bool has_realtime_thread(const struct pids *tids)
{
	for_each_item(tid, tids)
		if (policy_is_realtime(task_policy(*tid)))
			return true;
	return false;
}

/* Only threads in the partitions that the change removes, unless a limit protects that work. */
static void realtime_suspend(const struct change *change)
{
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_pids struct pids tids = {0};

	if (!removes_a_partition(change))
		return;
	cgroup_tree_read_outline(change->hierarchy, &tree);
	for_each_item(entry, &tree)
		if (is_going(change, entry->name))
			hierarchy_threads(change->hierarchy, entry->name, &tids);
	if (!has_realtime_thread(&tids))
		return;
	/* The threads may land on any CPU. A limit that cannot be read may be off. */
	if (rt_limit_read("", NULL).least_ns > 0 && !kernel_work_is_realtime(""))
		return;
	for_each_item(tid, &tids)
		suspend_thread(change, *tid);
}

static void realtime_resume(const struct change *change)
{
	for_each_item(record, &change->journal->records) {
		if (record->kind != RECORD_REALTIME)
			continue;
		struct task_id task = record_task(record);
		int policy = (int)strtol(record->fields[2], NULL, 10);
		struct sched_param parameters = {(int)strtol(record->fields[3], NULL, 10)};

		/* A thread that has chosen another policy meanwhile keeps it. */
		if (!task_is_alive(task.tid, task.born))
			continue;
		if (sched_getscheduler(task.tid) != SCHED_OTHER)
			continue;
		sched_setscheduler(task.tid, policy, &parameters);
		if (sched_getscheduler(task.tid) == SCHED_OTHER)
			strings_add(&change->outcome->failures,
				    "cannot give thread %d its real-time priority again.",
				    task.tid);
	}
}

static int take_home(const struct change *change, const struct step *step, struct error *error)
{
	records_add_home(&change->journal->records, step->group, step->home);
	if (change_commit(change, error) < 0)
		return -1;
	journal_state_add_home(change->recorded, step->group, step->home);
	change->outcome->groups++;
	return home_of(step->home)->take(change, step->group, error);
}

static int release_home(const struct change *change, const struct step *step, struct error *error)
{
	const struct home *home = home_of(step->home);

	change->outcome->groups++;
	if (home->release(change, step->group, error) < 0)
		return -1;
	if (home->is_made_by_us)
		return 0;
	journal_add(change->journal, RECORD_RELEASED, step->group);
	strings_remove(&change->recorded->groups, step->group);
	return change_commit(change, error);
}

/* Such a home outlives its partition, so its lists are restored like any other setting. */
static int set_borrowed_list(const struct change *change, const char *group,
			     const struct set_group_step *step, char *path, struct error *error)
{
	const struct saved_value *saved = saved_value_find(change->recorded, path);
	auto_free char *current = value_read(path, step->type, error);

	if (!current)
		return -1;
	if (!saved || !saved->written.count) {
		struct saved_value *first = saved_value_add(change->recorded, path, step->type,
							    slice_is_ours(group) ? "" : current);

		strings_add(&first->written, "%s", step->value);
		saved = first;
	}
	auto_free char *original = must_copy(saved->original);
	struct set_step setting = {path, step->type, step->value, original, .irq = NO_IRQ};

	return apply_value(change, &setting, error);
}

static int write_group_value(const struct change *change, const char *group,
			     const struct set_group_step *step, struct error *error)
{
	auto_free char *before = hierarchy_read(change->hierarchy, group, step->file);

	if (before && value_equal(step->type, before, step->value, NULL))
		return 0;
	if (group_set(change->hierarchy, group, step->file, step->value, error) < 0)
		return -1;
	auto_free char *after = hierarchy_read(change->hierarchy, group, step->file);

	if (step->unchecked || (after && value_equal(step->type, after, step->value, NULL)))
		return 0;
	return fail(error, "%s of cgroup /%s took '%.200s' but now reads '%.200s'.", step->file,
		    group, step->value, after ? after : "");
}

static int set_partition_type(const struct change *change, const char *group,
			      const struct set_group_step *step, struct error *error)
{
	if (change->recorded->is_fenced && !same_text(step->value, "member"))
		return 0;
	if (write_group_value(change, group, step, error) == 0)
		return 0;
	if (error->code == EBUSY)
		return fail_append(error, CHILDREN_FIX_TYPE);
	if (error->code != EINVAL || !same_text(step->value, PARTITION_ISOLATED))
		return -1;
	if (partition_support_by_names("") != SUPPORT_UNKNOWN)
		return -1;
	/* Nothing says that "root" is safe here. The next attempt narrows the other cgroups. */
	journal_add(change->journal, RECORD_FENCED, NULL);
	change->recorded->is_fenced = true;
	return change_commit(change, error);
}

static int set_group_value(const struct change *change, const char *group,
			   const struct set_group_step *step, struct error *error)
{
	auto_free char *path = hierarchy_path(change->hierarchy, group, step->file);
	enum home_kind home = journal_home(change->recorded, group);
	bool is_borrowed = home != HOME_KIND_COUNT && !home_of(home)->is_made_by_us;

	if (is_borrowed && is_cpuset_list(change->hierarchy, path))
		return set_borrowed_list(change, group, step, path, error);
	if (same_text(step->file, "cpus.partition"))
		return set_partition_type(change, group, step, error);
	return write_group_value(change, group, step, error);
}

static int reload(const struct change *change, struct error *error)
{
	if (systemd_reload(error) < 0)
		return -1;
	journal_add(change->journal, RECORD_RELOADED, NULL);
	return 0;
}

static int apply_step(const struct change *change, const struct step *step, struct error *error)
{
	switch (step->kind) {
	case STEP_SAVE_PINS:
		return pins_save(change, error);
	case STEP_APPLY_PINS:
		return pins_apply(change, error);
	case STEP_FREE_THREADS:
	case STEP_PLACE_THREADS:
		return threads_apply(change, step->kind == STEP_FREE_THREADS, error);
	case STEP_SET:
		return apply_value(change, &step->set, error);
	case STEP_ENABLE_CONTROLLER:
		return controller_enable(change, step->group, error);
	case STEP_DISABLE_CONTROLLER:
		return controller_disable(change, step->group, error);
	case STEP_TAKE_HOME:
		return take_home(change, step, error);
	case STEP_GATHER:
		return members_gather(change, spec_find_cgroup(change->spec, step->group), error);
	case STEP_MOVE_PAGES:
		members_move_pages(change, spec_find_cgroup(change->spec, step->group));
		return 0;
	case STEP_HOLD_LIMITS:
		return lingering_hold_limits(change, error);
	case STEP_RELOAD:
		return reload(change, error);
	case STEP_BAN:
		return apply_ban(change, &step->ban, error);
	case STEP_RELEASE_HOME:
		return release_home(change, step, error);
	case STEP_GUARD_GROUP:
		return group_delegate(change->hierarchy, step->group, true, error);
	case STEP_SET_GROUP:
		return set_group_value(change, step->group, &step->set_group, error);
	case STEP_SWEEP:
		return members_sweep(change, step->group, error);
	case STEP_CYCLE_CPUS:
		return cycle_cpus(change, step->cpus, error);
	case STEP_DRAIN_TIMERS:
		pause_ns(DRAIN_NS);
		return 0;
	case STEP_STOP_PRESSURE:
		return stop_pressure(change, step->group, error);
	}
	return 0;
}

/*
 * A new mask for the workqueues leaves a kernel thread to end the old workers. If a partition
 * changes before it is done, while anyone moves a task between cgroups, Linux 6.12 deadlocks for
 * good. The thread is among the first that the kernel makes.
 */
static void await_old_workers(void)
{
	int64_t deadline = monotonic_ns() + OLD_WORKERS_PATIENCE_NS;
	struct task task;

	for (pid_t tid = KTHREADD + 1; tid <= KTHREADD + 2; tid++) {
		if (!task_read(tid, &task) || !task.kernel ||
		    !starts_with(task.name, "pool_workqueue_"))
			continue;
		while (task.state != 'S' && monotonic_ns() < deadline && task_read(tid, &task))
			pause_ns(NS_PER_MS);
		return;
	}
}

static bool may_change_partition(const struct hierarchy *hierarchy, const struct step *step)
{
	if (hierarchy->version != 2)
		return false;
	if (step->kind == STEP_SET)
		return cgroup_is_within(step->set.path, hierarchy->mount);
	return step->kind == STEP_SET_GROUP || step->kind == STEP_RELEASE_HOME ||
	       step->kind == STEP_CYCLE_CPUS || step->kind == STEP_RELOAD;
}

static int apply_each(const struct change *change, const struct steps *steps, struct error *error)
{
	struct error failure;
	int status = 0;

	for_each_item(step, steps) {
		/* A step may take long, so only the last one's view of the threads holds. */
		id_set_free(change->clear_threads);
		if (may_change_partition(change->hierarchy, step))
			await_old_workers();
		if (apply_step(change, step, &failure) == 0)
			continue;
		if (change->aim == AIM_UNDO) {
			strings_add(&change->outcome->failures, "%s", failure.message);
			continue;
		}
		if (status == 0)
			*error = failure;
		status = -1;
		if (change->aim == AIM_CHANGE)
			return -1;
	}
	return status < 0 ? -1 : change_commit(change, error);
}

int apply_steps(const struct change *change, const struct steps *steps, struct error *error)
{
	/* A rule's priority must be gone by then, or it would be suspended, and so come back. */
	size_t early = steps->count && steps->items->kind == STEP_FREE_THREADS;
	int status = early ? apply_each(change, &(struct steps){steps->items, 1}, error) : 0;

	if (status < 0 && change->aim == AIM_CHANGE)
		return -1;
	realtime_suspend(change);
	if (apply_each(
		    change,
		    &(struct steps){early ? steps->items + 1 : steps->items, steps->count - early},
		    error) < 0)
		status = -1;
	realtime_resume(change);
	return status;
}
