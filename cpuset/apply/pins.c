/*
 * The steps that save and apply the threads' affinities. The kernel rewrites them whenever a
 * partition changes, by our hand or by hotplug, and does not always put them back. So they are
 * recorded like any setting. A pass reads each thread once, journals what it has learnt, and only
 * then moves those that need it.
 */
#include "cpuset/apply/apply.h"

#include "base/alloc.h"
#include "cpuset/journal/pin_table.h"
#include "cpuset/write/cgroups.h"
#include "machine/host.h"
#include "spec/steering.h"

/* A thread that is born during a pass may need another; one that keeps forking must not hold us. */
#define MOST_PASSES 8
#define MOST_ANCESTORS 64

struct thread {
	pid_t tid;
	const cpus_t *cpus;
	const cpus_t *allowed; /* by its cgroup */
	const cpus_t *pinned;  /* as recorded; NULL if it is unpinned */
	bool inside; /* pinned is its pin as a member, and not the one that it is owed outside */
};

struct move {
	struct task task;
	cpus_t *from;
	cpus_t *request; /* NULL for all that its cgroup allows */
	cpus_t *expected;
	bool inside;
};

struct moves {
	struct move *items;
	size_t count;
};

struct pass {
	const struct change *change;
	const cpus_t *touched; /* CPUs that we, or the kernel for us, may have taken from anyone */
	const cpus_t *offline;
	bool applying;
	int number;
	cpus_t *guarded; /* reserved, and online; NULL unless applying */
	struct pin_table outside;
	struct pin_table inside;
	struct id_set *unpinned; /* newly found by this pass */
	struct moves moves;	 /* of all passes so far */
	struct id_set moved;	 /* their threads */
};

static bool read_movable(pid_t tid, struct task *task)
{
	return task_read(tid, task) && task->movable && task->state != 'Z';
}

/* Whether the thread has every CPU that it could have, beside those that we took. */
static bool looks_unpinned(const struct pass *pass, const struct thread *thread)
{
	if (cpus_within(thread->allowed, thread->cpus))
		return true;
	auto_cpus cpus_t *missing = cpus_without(thread->allowed, thread->cpus);

	return cpus_within(missing, pass->touched);
}

static bool differ_only_in_touched(const struct pass *pass, const cpus_t *one, const cpus_t *other)
{
	auto_cpus cpus_t *difference = cpus_new();

	hwloc_bitmap_xor(difference, one, other);
	return cpus_within(difference, pass->touched);
}

/* Whether the thread has the CPUs of a pin, give or take those that we took. */
static bool looks_pinned_to(const struct pass *pass, const struct thread *thread, const cpus_t *pin)
{
	auto_cpus cpus_t *usable = cpus_common(pin, thread->allowed);

	return differ_only_in_touched(pass, usable, thread->cpus);
}

/* Whether we, or the kernel on our account, could have given the thread the CPUs it has. */
static bool is_explained(const struct pass *pass, const struct thread *thread)
{
	if (looks_unpinned(pass, thread))
		return true;
	return thread->pinned && looks_pinned_to(pass, thread, thread->pinned);
}

/* Each partition that comes or goes may reset all masks, and miss a child that is being born. */
static bool could_be_copy(const struct pass *pass, const struct thread *child, uint64_t born,
			  const cpus_t *original)
{
	if (pass->applying && !child->inside && born >= pass->change->began)
		return differ_only_in_touched(pass, child->cpus, original);
	return cpus_equal(child->cpus, original);
}

/* Whether a child could have its CPUs from a thread, as that is or as it was before we moved it. */
static bool could_come_from(const struct pass *pass, const struct thread *child, uint64_t born,
			    pid_t tid)
{
	auto_cpus cpus_t *now = task_affinity(tid);

	if (now && could_be_copy(pass, child, born, now))
		return true;
	if (!id_set_has(&pass->moved, tid))
		return false;
	for_each_item(move, &pass->moves)
		if (move->task.tid == tid && could_be_copy(pass, child, born, move->from))
			return true;
	return false;
}

/* A child that was being born may have been missed as its creator was reset, or given its pin. */
static bool was_missed(const struct pass *pass, const struct thread *heir, uint64_t born)
{
	if (heir->inside)
		return born > pass->change->began;
	return pass->applying && looks_pinned_to(pass, heir, heir->pinned);
}

/* A thread born meanwhile with its creator's narrowed or reset CPUs is owed what that one is. */
static const cpus_t *inherited_pin(const struct pass *pass, const struct thread *thread,
				   const struct task *task)
{
	const struct pin_table *table = thread->inside ? &pass->inside : &pass->outside;
	struct task ancestor = *task;

	for (int depth = 0; depth < MOST_ANCESTORS; depth++) {
		/* Most likely it was started by its process's first thread, or by its parent. */
		pid_t process = task_process(ancestor.tid);
		pid_t creator = process == ancestor.tid ? ancestor.parent : process;
		const struct pin *pin = pin_table_find(table, creator);
		bool same_cpus = could_come_from(pass, thread, task->born, creator);
		struct thread heir = *thread;

		heir.pinned = pin ? pin->cpus : NULL;
		if (heir.pinned && same_cpus && is_explained(pass, &heir))
			return heir.pinned;
		if (heir.pinned && was_missed(pass, &heir, task->born))
			return heir.pinned;
		if (pin || !same_cpus || !task_read(creator, &ancestor))
			break;
	}
	return NULL;
}

/* The offline CPUs that a thread would get back with them. */
static cpus_t *offline_part(const struct pass *pass, pid_t tid)
{
	auto_cpus cpus_t *whole = cpus_empty(pass->offline) ? NULL : task_whole_affinity(tid);

	return whole ? cpus_common(whole, pass->offline) : cpus_new();
}

/* Journals thread->pinned. */
static void record_pin(const struct pass *pass, const struct thread *thread, uint64_t born)
{
	auto_cpus cpus_t *whole = thread->inside ? cpus_new() : offline_part(pass, thread->tid);

	cpus_add_all(whole, thread->pinned);
	auto_free char *list = cpus_to_list(whole);

	records_add_task(&pass->change->journal->records,
			 thread->inside ? RECORD_MEMBER : RECORD_PIN,
			 (struct task_id){thread->tid, born}, list, NULL);
}

/* Each CPU has a dozen kernel threads bound to it. One look at them in a change is enough. */
static bool read_movable_newcomer(const struct pass *pass, const struct thread *thread,
				  struct task *task)
{
	struct id_set *bound = pass->change->bound_threads;
	bool has_one_cpu = cpus_count(thread->cpus) == 1;

	if (has_one_cpu && id_set_has(bound, thread->tid))
		return false;
	if (!task_read(thread->tid, task))
		return false;
	if (has_one_cpu && task->kernel && !task->movable)
		id_set_add(bound, thread->tid);
	return task->movable && task->state != 'Z';
}

/* Gives false for a thread that cannot be moved. */
static bool record_newcomer(const struct pass *pass, struct thread *thread, bool is_member)
{
	bool unpinned = is_member || looks_unpinned(pass, thread);
	struct task task;

	if (unpinned && pin_table_is_empty(&pass->outside)) {
		id_set_add(pass->unpinned, thread->tid);
		return true;
	}
	if (!read_movable_newcomer(pass, thread, &task))
		return false;
	thread->pinned = inherited_pin(pass, thread, &task);
	if (!thread->pinned && !unpinned)
		thread->pinned = thread->cpus;
	if (thread->pinned)
		record_pin(pass, thread, task.born);
	else
		id_set_add(pass->unpinned, thread->tid);
	return true;
}

/* quietcore's own commands step off the CPUs that they measure. */
static bool is_our_command(const struct pass *pass, pid_t tid)
{
	for_each_item(partition, &pass->change->recorded->in_force)
		if (partition->owner.tid == tid)
			return true;
	return tid == getpid();
}

static void record_repinning(const struct pass *pass, struct thread *thread)
{
	auto_cpus cpus_t *guarded = cpus_common(pass->touched, pass->change->reserved);
	struct task task;

	if (!read_movable(thread->tid, &task))
		return;
	/* An IRQ's thread follows the IRQ, which we moved. */
	if (task_served_irq(&task) >= 0)
		return;
	/* A repair is about to override this change, so the original stays the one to restore. */
	if (cpus_overlap(thread->cpus, guarded))
		return;
	thread->pinned = thread->cpus;
	record_pin(pass, thread, task.born);
	if (!pass->applying && !is_our_command(pass, thread->tid))
		strings_add(&pass->change->outcome->kept, "thread %d (%s) was re-pinned to CPUs %s",
			    task.tid, task.name, CPUS_TEXT(thread->cpus));
}

/* A threaded handler stays with its IRQ, where that was steered onto a partition. */
static bool serves_steered_irq(const struct pass *pass, const struct task *task,
			       const struct thread *thread)
{
	struct irq irq = {.number = task_served_irq(task)};

	if (irq.number < 0 || !cpus_within(thread->cpus, pass->change->reserved))
		return false;
	auto_free char *name = irq_name("", irq.number);

	irq.name = name;
	steering_find_devices("", pass->change->spec, &(struct irqs){&irq, 1});
	bool is_steered = partition_steering(pass->change->spec, &irq);

	strings_free(&irq.devices);
	return is_steered;
}

/* Said once, by the change that takes the last of its CPUs. */
static void warn_of_lost_pin(const struct pass *pass, const struct thread *thread)
{
	auto_cpus cpus_t *before = spec_reserved(&pass->change->recorded->in_force);
	struct task task;

	if (!cpus_within(thread->pinned, pass->change->reserved) ||
	    cpus_within(thread->pinned, before) || is_our_command(pass, thread->tid))
		return;
	if (task_read(task_process(thread->tid), &task) && !task.kernel)
		strings_add(
			&pass->change->outcome->warnings,
			"process %d (%s) has a pin to reserved CPUs, so it runs on others until "
			"teardown.",
			task.tid, task.name);
}

/* Where none of a request's CPUs is left, the kernel overrules it, but only until one is back. */
static bool may_hide_old_request(const struct pass *pass, const struct thread *thread)
{
	if (!thread->pinned || pass->number > 0)
		return false;
	auto_cpus cpus_t *returned = cpus_without(pass->touched, pass->change->reserved);
	auto_cpus cpus_t *requested = cpus_without(thread->pinned, returned);

	return cpus_overlap(thread->pinned, returned) && !cpus_overlap(requested, thread->cpus) &&
	       !cpus_empty(requested);
}

static void plan_move(struct pass *pass, const struct thread *thread)
{
	const cpus_t *reserved = pass->change->reserved;
	const cpus_t *owed = thread->pinned ? thread->pinned : thread->allowed;
	auto_cpus cpus_t *fallback = cpus_without(thread->allowed, reserved);
	auto_cpus cpus_t *expected = cpus_common(owed, fallback);
	bool has_none_left = cpus_empty(expected);
	struct task task;

	if (has_none_left && thread->pinned)
		warn_of_lost_pin(pass, thread);
	if (has_none_left)
		cpus_add_all(expected, fallback);
	if (cpus_equal(expected, thread->cpus) && !(has_none_left && cpus_empty(reserved)) &&
	    !may_hide_old_request(pass, thread))
		return;
	if (!read_movable(thread->tid, &task))
		return;
	if (serves_steered_irq(pass, &task, thread))
		return;
	if (has_none_left && cpus_empty(reserved)) {
		strings_add(
			&pass->change->outcome->warnings,
			"thread %d (%s) cannot go back to CPUs %s, which are offline or no longer "
			"in its cgroup.",
			task.tid, task.name, CPUS_TEXT(owed));
		return;
	}
	struct move *move = LIST_ADD(&pass->moves);

	*move = (struct move){task, cpus_copy(thread->cpus), .expected = TAKE(expected)};
	/* Newer kernels remember the request, so it is narrowed only where it has to be. */
	if (has_none_left || cpus_overlap(owed, reserved))
		move->request = cpus_copy(move->expected);
	else if (thread->pinned)
		move->request = cpus_copy(thread->pinned);
}

static bool is_in_root_cpuset(const struct hierarchy *hierarchy, const char *cgroup)
{
	return !*cgroup || !hierarchy_delegates(hierarchy, "");
}

/* Changing cpusets cuts offline CPUs out of masks, which shows only once they are online again. */
static void return_offline_cpus(const struct pass *pass, const struct thread *thread,
				const char *cgroup)
{
	auto_cpus cpus_t *owed = cpus_copy(pass->offline);
	auto_cpus cpus_t *before = offline_part(pass, thread->tid);
	struct task task;

	if (thread->pinned)
		cpus_keep_only(owed, thread->pinned);
	if (cpus_within(owed, before) || !read_movable(thread->tid, &task))
		return;
	/* In any other cpuset than the root, hotplug itself gives them back. */
	if (!is_in_root_cpuset(pass->change->hierarchy, cgroup))
		return;
	task_set_affinity(thread->tid, thread->pinned);
	auto_cpus cpus_t *after = task_whole_affinity(thread->tid);

	if (after && !cpus_within(owed, after))
		strings_add(
			&pass->change->outcome->warnings,
			"this kernel gives a thread no CPU that is offline, so running programs "
			"will stay off %s. Once those are online, 'taskset -a -p' mends that.",
			CPUS_TEXT(pass->offline));
}

/* pin is the one that it is owed, if that is known. */
static void visit_outsider(struct pass *pass, struct thread *thread, const struct pin *pin,
			   const char *cgroup)
{
	const cpus_t *reserved = pass->change->reserved;

	if (!pin && !record_newcomer(pass, thread, false))
		return;
	if (pin && !is_explained(pass, thread))
		record_repinning(pass, thread);
	if (!pass->applying)
		return;
	if (!cpus_empty(pass->offline) && cpus_empty(reserved))
		return_offline_cpus(pass, thread, cgroup);
	if (thread->pinned || !cpus_equal(thread->cpus, thread->allowed) ||
	    cpus_overlap(thread->cpus, reserved))
		plan_move(pass, thread);
	else
		id_set_add(pass->change->clear_threads, thread->tid);
}

/* A member with all of its partition's CPUs has no pin, or has had it reset. */
static void record_member(const struct pass *pass, struct thread *member)
{
	bool has_all = cpus_equal(member->cpus, member->allowed);
	struct task task;

	if (has_all && (member->pinned || !pass->inside.count))
		return;
	/* That is the kernel's doing, and no pin. */
	if (cpus_empty(member->cpus) || !cpus_within(member->cpus, member->allowed))
		return;
	auto_cpus cpus_t *usable =
		member->pinned ? cpus_common(member->pinned, member->allowed) : cpus_new();

	if (cpus_equal(usable, member->cpus) || !task_read(member->tid, &task))
		return;
	member->pinned = has_all ? inherited_pin(pass, member, &task) : member->cpus;
	if (member->pinned)
		record_pin(pass, member, task.born);
}

static void visit_member(struct pass *pass, struct thread *member, bool may_stray)
{
	if (!pass->applying || pass->inside.count)
		record_member(pass, member);
	if (!pass->applying)
		return;
	auto_cpus cpus_t *lost = member_lost_pin(member->pinned, member->cpus, member->allowed);

	if (!lost && !(may_stray && member_has_strayed(member->cpus, pass->guarded)))
		return;
	struct move *move = LIST_ADD(&pass->moves);

	*move = (struct move){.task.tid = member->tid, .inside = true};
	move->from = cpus_copy(member->cpus);
	move->expected = cpus_copy(lost ? lost : member->allowed);
	move->request = TAKE(lost);
}

static void visit_cgroup(struct pass *pass, const struct cgroup_entry *entry)
{
	const struct change *change = pass->change;
	bool inside = journal_confines(change->recorded, entry->name);
	bool may_stray = inside && pass->applying && members_may_stray(entry, pass->guarded);
	auto_cpus cpus_t *cpus = cpus_new();
	auto_pids struct pids tids = {0};

	if (inside && pass->applying && !(change->spec->count && (pass->inside.count || may_stray)))
		return;
	hierarchy_threads(change->hierarchy, entry->name, &tids);
	for_each_item(tid, &tids) {
		const struct pin *pin =
			pin_table_find(inside ? &pass->inside : &pass->outside, *tid);
		struct thread thread = {*tid, cpus, entry->effective, pin ? pin->cpus : NULL,
					inside};

		/* A later pass is for the threads that are new, and for those that we have moved.
		 */
		if (pin && pass->number > 0 && !id_set_has(&pass->moved, *tid))
			continue;
		if (!task_read_affinity(*tid, cpus))
			continue;
		if (!inside) {
			visit_outsider(pass, &thread, pin, entry->name);
			continue;
		}
		/* Members are owed something too, for the day that they leave. */
		if (!pass->applying && !pin_table_find(&pass->outside, *tid))
			record_newcomer(pass,
					&(struct thread){*tid, cpus, .allowed = entry->effective},
					true);
		if (change->spec->count)
			visit_member(pass, &thread, may_stray);
	}
}

/* Journals what it finds, and when applying lists the moves that are due. */
static int run_pass(struct pass *pass, struct error *error)
{
	const struct change *change = pass->change;
	auto_cgroup_tree struct cgroup_tree tree = {0};
	auto_id_set struct id_set unpinned = {0};

	if (change->recorded->has_pins)
		pin_table_load(&change->journal->records, RECORD_PIN, &pass->outside);
	pin_table_load(&change->journal->records, RECORD_MEMBER, &pass->inside);
	pass->unpinned = &unpinned;
	cgroup_tree_read_outline(change->hierarchy, &tree);
	for_each_item(entry, &tree)
		visit_cgroup(pass, entry);
	pass->unpinned = NULL;
	pin_table_free(&pass->outside);
	pin_table_free(&pass->inside);
	auto_free char *list = id_set_to_list(&unpinned);

	if (*list || !change->recorded->has_pins)
		journal_add(change->journal, RECORD_UNPINNED, list);
	change->recorded->has_pins = true;
	return change_commit(change, error);
}

/* Once such a CPU is back, a thread that we moved meanwhile would look re-pinned without it. */
static void record_missed(const struct change *change, const cpus_t *cpus)
{
	auto_free char *list = cpus_to_list(cpus);

	if (!cpus_equal(change->recorded->missed, cpus))
		journal_add(change->journal, RECORD_OFFLINE, list);
	hwloc_bitmap_copy(change->recorded->missed, cpus);
}

int pins_save(const struct change *change, struct error *error)
{
	auto_cpus cpus_t *none = cpus_new();
	auto_cpus cpus_t *offline = machine_offline_cpus();
	auto_cpus cpus_t *touched = cpus_union(change->recorded->touched, change->recorded->missed);
	struct pass pass = {change, touched, .offline = offline};

	/* A setup that died before its first record of pins has taken no CPU from anyone. */
	if (change->recorded->phase != JOURNAL_READY && !change->recorded->has_pins)
		pass.touched = none;
	return run_pass(&pass, error);
}

static void make_move(struct pass *pass, const struct move *move)
{
	struct outcome *outcome = pass->change->outcome;
	pid_t tid = move->task.tid;
	int status = task_set_affinity(tid, move->request);
	const char *cause = status < 0 ? strerror(errno) : "it reads back otherwise";
	auto_cpus cpus_t *now = task_affinity(tid);

	id_set_add(&pass->moved, tid);
	/* A member's partition stays up, so its pin is no debt of a teardown's. */
	if (now && cpus_equal(now, move->expected))
		outcome->threads++;
	else if (now && !move->inside && pass->number == MOST_PASSES - 1 &&
		 pass->change->aim == AIM_UNDO)
		strings_add(&outcome->failures, "cannot give thread %d (%s) CPUs %s again: %s.",
			    tid, move->task.name, CPUS_TEXT(move->expected), cause);
}

static void pass_free(struct pass *pass)
{
	for_each_item(move, &pass->moves) {
		hwloc_bitmap_free(move->from);
		hwloc_bitmap_free(move->request);
		hwloc_bitmap_free(move->expected);
	}
	free(pass->moves.items);
	id_set_free(&pass->moved);
	hwloc_bitmap_free(pass->guarded);
}

static void readmit(const struct change *change, pid_t pid, const char *started_in)
{
	auto_pids struct pids family = {0};
	auto_pids struct pids tids = {0};
	struct error gone;

	*LIST_ADD(&family) = pid;
	pids_of_descendants(pid, &family);
	for_each_item(process, &family)
		pids_of_threads(*process, &tids);
	for_each_item(tid, &tids) {
		auto_free char *group = cgroup_of_task(*tid);

		if (!member_was_evicted(change->hierarchy, group, started_in))
			continue;
		if (group_attach(started_in, *tid, &gone) == 0)
			change->outcome->threads++;
	}
}

/* Puts what `run` started back into the cpuset that v1 has evicted it from. */
static void readmit_evicted(const struct change *change)
{
	for_each_item(record, &change->journal->records) {
		const char *started_in = launch_cgroup(record);

		if (!started_in)
			continue;
		pid_t pid = record_task(record).tid;
		auto_free char *group = cgroup_of_task(pid);

		if (member_was_evicted(change->hierarchy, group, started_in))
			readmit(change, pid, started_in);
	}
}

int pins_apply(const struct change *change, struct error *error)
{
	auto_cpus cpus_t *touched = cpus_union(change->recorded->touched, change->reserved);
	auto_cpus cpus_t *offline = machine_offline_cpus();
	auto_cpus cpus_t *missed = cpus_union(change->recorded->missed, offline);
	CLEANUP(pass_free) struct pass pass = {change, touched, offline, .applying = true};

	cpus_add_all(touched, change->recorded->missed);
	pass.guarded = cpus_without(change->reserved, offline);
	record_missed(change, missed);
	if (change->spec->count)
		readmit_evicted(change);
	for (; pass.number < MOST_PASSES; pass.number++) {
		size_t done = pass.moves.count;

		if (run_pass(&pass, error) < 0)
			return -1;
		if (done == pass.moves.count)
			break;
		while (done < pass.moves.count)
			make_move(&pass, &pass.moves.items[done++]);
	}
	record_missed(change, offline);
	return change_commit(change, error);
}
