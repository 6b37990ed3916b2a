#include "worker/spread.h"

#include "base/alloc.h"
#include "base/units.h"

/* A thread that has only just woken is not yet a crowd. */
#define POLLS_TO_BELIEVE 3
/* With no new thread for so long, a program has started up. */
#define SETTLED_NS (250 * NS_PER_MS)

static int by_tid(const void *left, const void *right)
{
	return COMPARE(((const struct seat *)left)->tid, ((const struct seat *)right)->tid);
}

static struct seat *seat_of(const struct seats *seats, pid_t tid)
{
	struct seat key = {.tid = tid};

	if (!seats->count)
		return NULL;
	return bsearch(&key, seats->items, seats->count, sizeof(key), by_tid);
}

static bool may_be_inherited(const struct spreader *spreader, int cpu)
{
	for_each_item(seat, &spreader->seats)
		if (seat->cpu == cpu && seat->pinner != PINNED_BY_PROGRAM)
			return true;
	return false;
}

/* Compares the thread's affinity with what we left it as. False if the thread is gone. */
static bool review(struct spreader *spreader, struct seat *seat, bool is_new)
{
	auto_cpus cpus_t *now = task_affinity(seat->tid);

	if (!now)
		return false;
	int only = cpus_count(now) == 1 ? hwloc_bitmap_first(now) : -1;

	if (seat->pinner == PINNED_BY_NOBODY && cpus_within(spreader->cpus, now))
		return true;
	if (only >= 0 && is_new && may_be_inherited(spreader, only))
		seat->pinner = PINNED_PERHAPS_BY_US;
	else if (only < 0 || only != seat->cpu)
		seat->pinner = PINNED_BY_PROGRAM;
	seat->cpu = only;
	spreader->program_pins |= seat->pinner == PINNED_BY_PROGRAM;
	return true;
}

static void take_register(struct spreader *spreader, const struct observer *observer)
{
	struct seats present = {0};

	for_each_item(thread, &observer->threads) {
		if (thread->exited)
			continue;
		const struct seat *known = seat_of(&spreader->seats, thread->task.tid);
		struct seat seat = {thread->task.tid, thread->process, PINNED_BY_NOBODY, -1};

		if (known)
			seat = *known;
		else
			spreader->last_birth_ns = monotonic_ns();
		if (review(spreader, &seat, !known))
			*LIST_ADD(&present) = seat;
	}
	free(spreader->seats.items);
	spreader->seats = present;
}

static bool is_ours_to_move(const struct spreader *spreader, const struct seat *seat)
{
	if (seat->pinner == PINNED_PERHAPS_BY_US)
		return !spreader->program_pins;
	return seat->pinner != PINNED_BY_PROGRAM;
}

static void pin(struct spreader *spreader, struct seat *seat, int cpu)
{
	auto_cpus cpus_t *only = cpus_only(cpu);

	/* The program may have pinned it since the register was taken. */
	if (!review(spreader, seat, false))
		return;
	if (!is_ours_to_move(spreader, seat))
		return;
	if (task_set_affinity(seat->tid, only) < 0)
		return;
	seat->pinner = PINNED_BY_US;
	seat->cpu = cpu;
}

static int emptiest_cpu(const struct spreader *spreader)
{
	size_t fewest = SIZE_MAX;
	int emptiest = -1;

	for_each_cpu(cpu, spreader->cpus) {
		size_t count = 0;

		for_each_item(seat, &spreader->seats)
			count += seat->cpu == cpu;
		if (count < fewest) {
			fewest = count;
			emptiest = cpu;
		}
	}
	return emptiest;
}

/*
 * A main thread's pin passes to all that it starts, where it cannot be told from the program's own.
 * So it is pinned last, once it has started its threads.
 */
static void place_newcomers(struct spreader *spreader)
{
	bool settled = monotonic_ns() - spreader->last_birth_ns >= SETTLED_NS;

	for_each_item(seat, &spreader->seats) {
		if (seat->tid == seat->process)
			continue;
		struct seat *leader = seat_of(&spreader->seats, seat->process);

		if (seat->pinner == PINNED_BY_NOBODY)
			pin(spreader, seat, emptiest_cpu(spreader));
		if (settled && leader && leader->pinner == PINNED_BY_NOBODY)
			pin(spreader, leader, emptiest_cpu(spreader));
	}
}

static bool is_busy(const struct observed *thread)
{
	return !thread->exited && thread->task.state == 'R';
}

/* Of the busy threads on the shared CPUs, moves the one that is most surely ours to move. */
static void thin_out(struct spreader *spreader, const struct observer *observer,
		     const cpus_t *shared, int idle_cpu)
{
	struct seat *chosen = NULL;

	for_each_item(thread, &observer->threads) {
		if (!is_busy(thread) || !cpus_has(shared, thread->task.cpu))
			continue;
		struct seat *seat = seat_of(&spreader->seats, thread->task.tid);

		if (!seat || !is_ours_to_move(spreader, seat))
			continue;
		if (!chosen || seat->pinner != PINNED_PERHAPS_BY_US)
			chosen = seat;
	}
	if (chosen)
		pin(spreader, chosen, idle_cpu);
}

void spreader_update(struct spreader *spreader, const struct observer *observer)
{
	auto_cpus cpus_t *idle = cpus_copy(spreader->cpus);
	auto_cpus cpus_t *shared = cpus_new();

	for_each_item(thread, &observer->threads) {
		if (!is_busy(thread) || !cpus_has(spreader->cpus, thread->task.cpu))
			continue;
		if (!cpus_has(idle, thread->task.cpu))
			cpus_add(shared, thread->task.cpu);
		hwloc_bitmap_clr(idle, (unsigned)thread->task.cpu);
	}
	bool crowded = !cpus_empty(shared) && !cpus_empty(idle);

	spreader->crowded_polls = crowded ? spreader->crowded_polls + 1 : 0;
	/* With one CPU there is nothing to choose. */
	if (spreader->pin && cpus_count(spreader->cpus) > 1) {
		take_register(spreader, observer);
		place_newcomers(spreader);
	}
	if (spreader->crowded_polls < POLLS_TO_BELIEVE)
		return;
	if (spreader->pin)
		thin_out(spreader, observer, shared, hwloc_bitmap_first(idle));
	else
		spreader->crowded = true;
	spreader->crowded_polls = 0;
}

void spreader_free(struct spreader *spreader)
{
	free(spreader->seats.items);
}
