#include "cpuset/pins.h"

#include "base/alloc.h"
#include "machine/groups.h"

#define MOST_ANCESTORS 64

/* Most threads are unpinned. They are known by tid alone, which saves reading /proc for each. */
struct pin {
	pid_t tid;
	size_t order;
	uint64_t born;
	cpus_t *cpus; /* NULL: whatever its cgroup allows */
};

struct pins {
	struct pin *items; /* by tid, each once */
	size_t count;
};

struct thread {
	pid_t tid;
	const cpus_t *cpus;
	const cpus_t *allowed; /* by its cgroup */
	const struct pin *pin; /* NULL if it was born since the last record */
};

struct pass {
	const struct change *change;
	struct pins pins;
	bool first, tearing_down;
	FILE *unpinned;
};

static int by_tid(const void *left, const void *right)
{
	return COMPARE(((const struct pin *)left)->tid, ((const struct pin *)right)->tid);
}

static int by_tid_then_order(const void *left, const void *right)
{
	return by_tid(left, right)
		       ?: COMPARE(((const struct pin *)left)->order,
				  ((const struct pin *)right)->order);
}

static void keep_latest(struct pins *pins)
{
	size_t kept = 0;

	LIST_SORT(pins, by_tid_then_order);
	for (size_t i = 0; i < pins->count; i++) {
		if (i + 1 < pins->count && pins->items[i + 1].tid == pins->items[i].tid)
			hwloc_bitmap_free(pins->items[i].cpus);
		else
			pins->items[kept++] = pins->items[i];
	}
	pins->count = kept;
}

static void load_pins(const struct records *records, struct pins *pins)
{
	for_each_item(record, records) {
		size_t order = (size_t)(record - records->items);
		auto_pids struct pids tids = {0};
		bool pinned = record->kind == RECORD_PIN;

		if (pinned || record->kind == RECORD_UNPINNED)
			pids_parse(record->fields[0], &tids);
		for_each_item(tid, &tids)
			*LIST_ADD(pins) = (struct pin){
				*tid, order, pinned ? strtoull(record->fields[1], NULL, 10) : 0,
				pinned ? cpus_from_list(record->fields[2]) : NULL};
	}
	keep_latest(pins);
}

/* NULL too where the number now belongs to another thread. */
static const struct pin *find_pin(const struct pins *pins, pid_t tid)
{
	struct pin key = {.tid = tid};
	const struct pin *pin =
		pins->count ? bsearch(&key, pins->items, pins->count, sizeof(key), by_tid) : NULL;

	return pin && pin->cpus && !task_is_alive(tid, pin->born) ? NULL : pin;
}

static void visit_threads(struct pass *pass, void (*visit)(struct pass *, const struct thread *))
{
	const struct hierarchy *hierarchy = pass->change->hierarchy;
	auto_cgroup_tree struct cgroup_tree tree;
	auto_cpus cpus_t *cpus = cpus_new();

	if (!pass->first)
		load_pins(&pass->change->journal->records, &pass->pins);
	hierarchy_tree(hierarchy, &tree);
	for_each_item(entry, &tree) {
		auto_pids struct pids tids = {0};

		if (!group_is_partition(entry->name))
			hierarchy_threads(hierarchy, entry->name, &tids);
		for_each_item(tid, &tids) {
			if (task_read_affinity(*tid, cpus))
				visit(pass, &(struct thread){*tid, cpus, entry->effective,
							     find_pin(&pass->pins, *tid)});
		}
	}
	for_each_item(pin, &pass->pins)
		hwloc_bitmap_free(pin->cpus);
	free(pass->pins.items);
}

static bool read_movable(pid_t tid, struct task *task)
{
	return task_read(tid, task) && task->movable && task->state != 'Z';
}

static void record_pin(const struct pass *pass, const struct task *task, const cpus_t *cpus)
{
	auto_free char *tid = must_format("%d", task->tid);
	auto_free char *born = must_format("%" PRIu64, task->born);
	auto_free char *list = cpus_to_list(cpus);

	journal_add(pass->change->journal, RECORD_PIN, tid, born, list);
}

/* Whether the thread has every CPU that it could have outside the reserved ones. */
static bool looks_unpinned(const struct pass *pass, const struct thread *thread)
{
	if (hwloc_bitmap_isincluded(thread->allowed, thread->cpus))
		return true;
	auto_cpus cpus_t *missing = cpus_without(thread->allowed, thread->cpus);

	return !pass->first && hwloc_bitmap_isincluded(missing, pass->change->reserved);
}

/* Whether we, or the kernel on our account, could have given the thread the CPUs it has. */
static bool is_explained(const struct pass *pass, const struct thread *thread)
{
	if (looks_unpinned(pass, thread))
		return true;
	if (!thread->pin->cpus)
		return false;
	auto_cpus cpus_t *difference = cpus_common(thread->pin->cpus, thread->allowed);

	hwloc_bitmap_xor(difference, difference, thread->cpus);
	return hwloc_bitmap_isincluded(difference, pass->change->reserved);
}

/* A thread born meanwhile with its creator's narrowed CPUs gets back what its creator does. */
static const cpus_t *inherited_cpus(const struct pass *pass, const struct thread *thread,
				    const struct task *task)
{
	pid_t process = task_process(thread->tid);
	pid_t creator = process != thread->tid ? process : task->parent;
	struct task ancestor;

	for (int depth = 0; depth < MOST_ANCESTORS && task_read(creator, &ancestor); depth++) {
		auto_cpus cpus_t *cpus = task_affinity(creator);
		const struct pin *pin = find_pin(&pass->pins, creator);

		if (!cpus || !hwloc_bitmap_isequal(cpus, thread->cpus))
			break;
		if (pin) {
			struct thread theirs = {creator, cpus, thread->allowed, pin};

			return is_explained(pass, &theirs) ? pin->cpus : NULL;
		}
		creator = ancestor.parent;
	}
	return NULL;
}

static void record_newcomer(struct pass *pass, const struct thread *thread)
{
	bool unpinned = looks_unpinned(pass, thread);
	const cpus_t *inherited = NULL;
	struct task task;

	if (!(unpinned && pass->first) && !read_movable(thread->tid, &task))
		return;
	if (!pass->first)
		inherited = inherited_cpus(pass, thread, &task);
	if (unpinned && !inherited)
		fprintf(pass->unpinned, "%d ", thread->tid);
	else
		record_pin(pass, &task, inherited ?: thread->cpus);
}

static void record_thread(struct pass *pass, const struct thread *thread)
{
	struct task task;

	if (!thread->pin) {
		record_newcomer(pass, thread);
		return;
	}
	if (is_explained(pass, thread) || !read_movable(thread->tid, &task))
		return;
	/* An IRQ's thread follows the IRQ, which we moved. */
	if (task.kernel && starts_with(task.name, "irq/"))
		return;
	/* A repair is about to override this change, so the original stays the one to restore. */
	if (!pass->tearing_down && hwloc_bitmap_intersects(thread->cpus, pass->change->reserved))
		return;
	record_pin(pass, &task, thread->cpus);
	notes_add(&pass->change->outcome->kept, "thread %d (%s) was re-pinned to CPUs %s", task.tid,
		  task.name, CPUS_TEXT(thread->cpus));
}

static bool are_recorded(const struct change *change)
{
	return records_find(&change->journal->records, RECORD_UNPINNED) != NULL;
}

void pins_record(const struct change *change, bool tearing_down)
{
	struct pass pass = {change, .first = !are_recorded(change), .tearing_down = tearing_down};
	auto_free char *unpinned = NULL;
	size_t size;

	if (pass.first && tearing_down)
		return;
	pass.unpinned = must(open_memstream(&unpinned, &size));
	visit_threads(&pass, record_thread);
	must_close_memory(pass.unpinned);
	journal_add(change->journal, RECORD_UNPINNED, must(unpinned));
}

static void apply_thread(struct pass *pass, const struct thread *thread)
{
	const cpus_t *reserved = pass->change->reserved;
	const cpus_t *pinned = thread->pin ? thread->pin->cpus : NULL;

	if (!pinned && !hwloc_bitmap_intersects(thread->cpus, reserved))
		return;
	auto_cpus cpus_t *refuge = cpus_without(thread->allowed, reserved);
	auto_cpus cpus_t *wanted = cpus_common(pinned ?: thread->cpus, refuge);
	const cpus_t *target = cpus_empty(wanted) ? refuge : wanted;

	/* Per-CPU kernel threads refuse. The check that ends setup finds any other that did. */
	if (!hwloc_bitmap_isequal(target, thread->cpus) &&
	    task_set_affinity(thread->tid, target) == 0)
		pass->change->outcome->threads++;
}

void pins_apply(const struct change *change)
{
	visit_threads(&(struct pass){.change = change}, apply_thread);
}

static void restore_thread(struct pass *pass, const struct thread *thread)
{
	struct outcome *outcome = pass->change->outcome;
	struct task task;

	if (!thread->pin ||
	    (!thread->pin->cpus && hwloc_bitmap_isequal(thread->cpus, thread->allowed)))
		return;
	const cpus_t *pinned = thread->pin->cpus;
	auto_cpus cpus_t *expected = cpus_common(pinned ?: thread->allowed, thread->allowed);

	if (hwloc_bitmap_isequal(expected, thread->cpus) || !read_movable(thread->tid, &task))
		return;
	if (pinned && cpus_empty(expected)) {
		notes_add(&outcome->warnings,
			  "thread %d (%s) cannot go back to CPUs %s, which are offline or no "
			  "longer in its cgroup.",
			  task.tid, task.name, CPUS_TEXT(pinned));
		return;
	}
	int status = task_set_affinity(thread->tid, pinned), cause = errno;
	auto_cpus cpus_t *now = task_affinity(thread->tid);

	if (now && hwloc_bitmap_isequal(now, expected))
		outcome->threads++;
	else if (now)
		notes_add(&outcome->failures, "cannot give thread %d (%s) CPUs %s again: %s.",
			  task.tid, task.name, CPUS_TEXT(expected),
			  status < 0 ? strerror(cause) : "it reads back otherwise");
}

void pins_restore(const struct change *change)
{
	if (are_recorded(change))
		visit_threads(&(struct pass){.change = change}, restore_thread);
}
