#include "trace/timeline/tracker.h"

#include "base/alloc.h"
#include "trace/timeline/waits.h"

static inline struct culprits *culprits_of(const struct tracker *tracker)
{
	return &tracker->threads->accounting.culprits;
}

/* From the owner of a CPU, or a thread's waker, to a culprit. */

static const char *const interrupt_names[INTERRUPT_COUNT] = {
#define INTERRUPT(cause, name, system, tracepoint) [INTERRUPT_##tracepoint] = name,
#include "result/cause_table.h"
};

static bool owner_is_interrupt(const struct cpu_owner *owner)
{
	return owner->cause != CAUSE_UNKNOWN && owner->cause != CAUSE_OUTSIDE &&
	       owner->cause != CAUSE_TASK;
}

/* The kernel may have been writing the name as it was copied, so its end is not trusted. */
static struct culprit describe(const struct cpu_owner *owner, char name[OWNER_NAME_BYTES])
{
	size_t size = owner->cause == CAUSE_IRQ ? OWNER_NAME_BYTES : TASK_NAME_BYTES;
	struct culprit task = {CAUSE_TASK,     name,
			       owner->detail,  owner->is_followed,
			       owner->process, .priority = owner->process ? owner->priority : 0};

	memcpy(name, owner->name, size);
	name[size - 1] = '\0';
	if (owner->cause == CAUSE_TASK)
		return task;
	if (owner->cause == CAUSE_IPI && owner->interrupt != INTERRUPT_NONE && owner->tid) {
		task.cause = CAUSE_IPI;
		task.name = interrupt_names[owner->interrupt];
		task.sender = name;
		task.sender_tid = owner->tid;
		return task;
	}
	if (owner->cause == CAUSE_SOFTIRQ)
		return (struct culprit){.cause = CAUSE_SOFTIRQ,
					.name = softirq_name(owner->detail)};
	if (owner->interrupt != INTERRUPT_NONE)
		return (struct culprit){owner->cause, interrupt_names[owner->interrupt],
					.function = owner->detail};
	if (owner->cause == CAUSE_IRQ)
		return (struct culprit){.cause = CAUSE_IRQ, .name = name};
	return (struct culprit){.cause = CAUSE_UNKNOWN, .name = "(the kernel)"};
}

static culprit_id owner_culprit(struct thread_table *threads, const struct cpu_owner *owner)
{
	char name[OWNER_NAME_BYTES];

	if (owner->cause == CAUSE_UNKNOWN)
		return CULPRIT_UNSEEN;
	if (owner->cause == CAUSE_OUTSIDE)
		return CULPRIT_IDLE;
	struct culprit culprit = describe(owner, name);

	/* Threads that were not asked about would stay on housekeeping, like any other task. */
	if (culprit.is_internal && threads->patterns->count) {
		const struct thread *thread = thread_table_find(threads, owner->tid);

		culprit.is_internal = thread && thread->is_wanted;
	}
	if (thread_table_is_dying(threads, owner->tid, name))
		culprit.is_internal = true;
	return culprits_add(&threads->accounting.culprits, &culprit);
}

static culprit_id waker_culprit(struct thread_table *threads, const struct cpu_owner *waker)
{
	char name[OWNER_NAME_BYTES];
	struct culprit culprit = describe(waker, name);

	if (culprit.cause == CAUSE_TIMER)
		culprit.name = "timer";
	/* Where an IPI ends a sleep, its sender is not who was waited for. */
	if (culprit.cause == CAUSE_IPI)
		culprit = (struct culprit){.name = culprit.name};
	culprit.cause = CAUSE_WAIT;
	culprit.function = 0;
	return culprits_add(&threads->accounting.culprits, &culprit);
}

/* Where each thread stands, and the time that it spends there. */

static struct state_interval next_interval(struct thread *thread, int64_t until_ns,
					   enum thread_state state, culprit_id culprit)
{
	bool has_cpu = state != STATE_SLEEPING && state != STATE_BLOCKED && state != STATE_UNKNOWN;
	struct state_interval interval = {
		.start_ns = thread->life.end_ns,
		.end_ns = until_ns,
		.culprit = culprit,
		.cpu = (int16_t)(has_cpu ? thread->cpu : -1),
		.state = (uint8_t)state,
	};

	thread->life.end_ns = until_ns;
	return interval;
}

/* Accounts for the time since its last interval as given. */
static void thread_spend(struct tracker *tracker, struct thread *thread, int64_t until_ns,
			 enum thread_state state, culprit_id culprit)
{
	if (until_ns <= thread->life.end_ns)
		return;
	struct state_interval interval = next_interval(thread, until_ns, state, culprit);

	if (state == STATE_SLEEPING)
		interval.woken_from_within =
			culprits_get(culprits_of(tracker), culprit)->is_internal;
	if (state == STATE_BLOCKED)
		interval.resumes_wait = thread->resumes_wait;
	if (state == STATE_RUNNING && thread->cpu >= 0)
		tracker->items[thread->cpu].used_ns += interval_length(&interval);
	if (culprit == CULPRIT_LOST_EVENTS)
		account_add_blameless(&thread->account, &tracker->threads->accounting, &interval);
	else
		account_add(&thread->account, &tracker->threads->accounting, &interval);
}

/* For a hindrance whose beginning we did not see. */
static culprit_id unseen_culprit(const struct thread *thread)
{
	return thread->first_state ? CULPRIT_UNSEEN : CULPRIT_LOST_EVENTS;
}

static bool is_stopped(const struct thread *thread)
{
	return thread->turns.wait.is_asleep && thread->turns.wait.site->sp == STOPPED_SP;
}

struct standing tracker_standing(const struct tracker *tracker, const struct thread *thread)
{
	switch (thread->place) {
	case PLACE_ON_CPU:
		if (tracker->items[thread->cpu].is_interrupted)
			return (struct standing){STATE_INTERRUPTED,
						 tracker->items[thread->cpu].owner};
		if (thread->search || thread->fault)
			return (struct standing){STATE_INTERRUPTED,
						 thread->search ?: thread->fault};
		return (struct standing){STATE_RUNNING, CULPRIT_OWN_CODE};
	case PLACE_QUEUED:
		return (struct standing){STATE_RUNNABLE,
					 thread->is_throttled ? thread->held_by
							      : tracker->items[thread->cpu].owner};
	case PLACE_BLOCKED:
		return (struct standing){STATE_BLOCKED, thread->held_by};
	case PLACE_ASLEEP:
		return (struct standing){STATE_SLEEPING, is_stopped(thread) ? CULPRIT_STOPPED
									    : CULPRIT_STILL_ASLEEP};
	default:
		return (struct standing){STATE_UNKNOWN, CULPRIT_UNSEEN};
	}
}

/* Accounts for that time as spent where it stands. */
static void thread_advance(struct tracker *tracker, struct thread *thread, int64_t until_ns)
{
	struct standing standing = tracker_standing(tracker, thread);

	if (standing.state != STATE_UNKNOWN)
		thread_spend(tracker, thread, until_ns, standing.state, standing.culprit);
}

static void thread_move(struct tracker *tracker, struct thread *thread, enum place place,
			int number)
{
	if (thread->place == PLACE_QUEUED) {
		LIST_REMOVE(thread, in_queue);
		tracker->items[thread->cpu].queued--;
	}
	if (thread->place == PLACE_ON_CPU)
		tracker->items[thread->cpu].running = NULL;
	/* A wake-up that overtakes the sleep leaves no record. It must not end a run of retries. */
	if (place == PLACE_ON_CPU && thread->turns.wait.is_asleep)
		turns_wake(&thread->turns, WOKEN_BY_TIMER, thread->life.end_ns);
	thread->place = place;
	thread->cpu = number;
	if (place == PLACE_QUEUED) {
		LIST_INSERT_HEAD(&tracker->items[number].queue, thread, in_queue);
		tracker->items[number].queued++;
	}
	if (place != PLACE_ON_CPU)
		return;
	/* A record that the kernel never made, as in an NMI, can leave another here. */
	if (tracker->items[number].running)
		tracker->items[number].running->place = PLACE_UNSURE;
	tracker->items[number].running = thread;
}

/* Telling threads that are throttled from those that wait their turn. */

static const struct throttler *find_throttler(const struct tracker *tracker, uint64_t id)
{
	for (size_t i = 0; i < MIN(tracker->throttler_count, REMEMBERED_CGROUPS); i++)
		if (tracker->throttlers[i].id == id)
			return &tracker->throttlers[i];
	return NULL;
}

/* For the cgroup with this id. */
static culprit_id throttling_culprit(struct tracker *tracker, uint64_t id)
{
	const struct throttler *known = find_throttler(tracker, id);

	if (known)
		return known->culprit;
	auto_free char *path = tracker->name_cgroup(id);
	struct culprit culprit = {.cause = CAUSE_THROTTLED,
				  .name = path ? path : "(a cgroup above)"};
	struct throttler throttler = {id, culprits_add(culprits_of(tracker), &culprit)};

	tracker->throttlers[tracker->throttler_count % REMEMBERED_CGROUPS] = throttler;
	tracker->throttler_count++;
	return throttler.culprit;
}

static void set_throttled(struct tracker *tracker, struct thread *thread, bool is_throttled,
			  culprit_id culprit)
{
	thread_advance(tracker, thread, tracker->now_ns);
	thread->is_throttled = is_throttled;
	thread->throttled_ns = tracker->now_ns;
	thread->held_by = culprit;
}

/* A quota stops all of a cgroup's threads on this CPU, not only the one that was running. */
static void throttle_queue(struct tracker *tracker, struct tracked_cpu *cpu,
			   const struct traced *record)
{
	struct thread *waiter;

	if (!record->throttled_by)
		return;
	if (!record->tid && !find_throttler(tracker, record->throttled_by))
		return;
	culprit_id culprit = throttling_culprit(tracker, record->throttled_by);

	LIST_FOREACH(waiter, &cpu->queue, in_queue)
		if (!waiter->is_realtime && !waiter->is_throttled)
			set_throttled(tracker, waiter, true, culprit);
}

/* Only the real-time limit makes the kernel prefer an ordinary task, or none, to such a thread. */
static void throttle_realtime(struct tracker *tracker, struct tracked_cpu *cpu,
			      const struct cpu_owner *next)
{
	struct thread *waiter;

	LIST_FOREACH(waiter, &cpu->queue, in_queue)
		if (waiter->is_realtime && waiter->is_throttled == next->is_realtime)
			set_throttled(tracker, waiter, !next->is_realtime, CULPRIT_REALTIME_LIMIT);
}

/* Behind this many, telling each waiter of each short change of owner would take too long. */
#define CROWDED_QUEUE 16

void tracker_start(struct tracker *tracker, struct thread_table *threads, size_t cpu_count,
		   char *(*name_cgroup)(uint64_t id))
{
	*tracker = (struct tracker){
		.threads = threads,
		.items = must_alloc(cpu_count, sizeof(*tracker->items)),
		.count = cpu_count,
		.now_ns = threads->accounting.began_ns,
		.name_cgroup = name_cgroup,
	};
	for_each_item(cpu, tracker)
		cpu->owner = CULPRIT_UNSEEN;
}

/* The record of its birth may have been lost. */
static struct thread *thread_of(struct tracker *tracker, pid_t tid)
{
	struct thread *thread = thread_table_find(tracker->threads, tid);

	if (thread)
		return thread;
	return thread_table_add(tracker->threads, tid, tracker->now_ns);
}

/* A record shows that the thread has been running on this CPU. NULL for tid 0. */
static struct thread *seen_running(struct tracker *tracker, const struct traced *record)
{
	if (!record->tid)
		return NULL;
	struct thread *thread = thread_of(tracker, record->tid);

	if (thread->place == PLACE_ON_CPU && thread->cpu == record->cpu)
		return thread;
	/* The switch went unseen, so how long it waited is not known. */
	if (thread->place == PLACE_QUEUED)
		thread_spend(tracker, thread, tracker->now_ns, STATE_UNKNOWN, CULPRIT_LOST_EVENTS);
	thread->woken_ns = 0;
	thread_advance(tracker, thread, tracker->now_ns);
	thread_move(tracker, thread, PLACE_ON_CPU, record->cpu);
	thread_spend(tracker, thread, tracker->now_ns, STATE_RUNNING, CULPRIT_OWN_CODE);
	return thread;
}

static void advance_cpu(struct tracker *tracker, struct tracked_cpu *cpu)
{
	struct thread *waiter;

	if (cpu->running)
		thread_advance(tracker, cpu->running, tracker->now_ns);
	LIST_FOREACH(waiter, &cpu->queue, in_queue)
		thread_advance(tracker, waiter, tracker->now_ns);
}

static bool is_unnamed_timer(const struct tracker *tracker, culprit_id id)
{
	const struct culprit *culprit = culprits_get(culprits_of(tracker), id);

	return culprit->cause == CAUSE_TIMER && !culprit->function;
}

static void hand_over(struct tracker *tracker, struct tracked_cpu *cpu,
		      const struct cpu_owner *owner)
{
	culprit_id next = owner_culprit(tracker->threads, owner);
	bool is_interrupt = owner_is_interrupt(owner);

	if (cpu->queued > CROWDED_QUEUE) {
		if (is_interrupt && !cpu->running)
			return;
		if (culprits_get(culprits_of(tracker), next)->is_internal)
			next = CULPRIT_OWN_THREADS;
	}
	bool only_says_more = owner->cause == CAUSE_TIMER && is_unnamed_timer(tracker, cpu->owner);

	if (next != cpu->owner && !only_says_more)
		advance_cpu(tracker, cpu);
	cpu->owner = next;
	cpu->is_interrupted = is_interrupt;
}

static void on_owner(struct tracker *tracker, const struct traced *record)
{
	struct tracked_cpu *cpu = &tracker->items[record->cpu];
	struct thread *thread = seen_running(tracker, record);
	bool is_interrupt = owner_is_interrupt(&record->owner);

	/* Most of an IPI's cost is its delivery, above all in a virtual machine. */
	if (is_interrupt)
		tracker->now_ns -= record->transit_ns;
	hand_over(tracker, cpu, &record->owner);
	if (is_interrupt)
		tracker->now_ns += record->transit_ns;
	cpu->heard_ns = tracker->now_ns;
	if (thread && !is_interrupt && record->transfers.reads)
		waits_tick(tracker->threads, thread, record->transfers, tracker->sees_polls);
}

static void on_look(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = seen_running(tracker, record);

	if (!thread)
		return;
	thread_advance(tracker, thread, tracker->now_ns);
	waits_look(tracker->threads, thread, record, tracker->calls_seen_ns);
}

static culprit_id wait_culprit(struct tracker *tracker, const struct thread *thread,
			       const struct traced *record)
{
	size_t depth = 0;

	if (thread->search)
		return thread->search;
	while (depth < STACK_DEPTH && record->stack[depth])
		depth++;
	uint64_t stack[STACK_DEPTH];

	memcpy(stack, record->stack, sizeof(stack));
	return culprits_add_wait(culprits_of(tracker), stack, depth);
}

static void leave_cpu(struct tracker *tracker, struct thread *thread, const struct traced *record)
{
	/* A fault that has to wait is, as far as we can tell yet, a major one. */
	if (thread->fault && record->state == LEAVES_BLOCKED)
		thread->fault = CULPRIT_MAJOR_FAULT;
	thread_advance(tracker, thread, tracker->now_ns);
	thread->is_throttled = false;
	thread->is_realtime = record->other.is_realtime;
	if (record->state == LEAVES_RUNNABLE) {
		thread_move(tracker, thread, PLACE_QUEUED, record->cpu);
	} else if (record->state == LEAVES_BLOCKED) {
		thread->held_by = wait_culprit(tracker, thread, record);
		thread->resumes_wait = record->progress && record->progress == thread->progress;
		thread->progress = record->progress;
		thread_move(tracker, thread, PLACE_BLOCKED, record->cpu);
	} else {
		thread_move(tracker, thread, PLACE_ASLEEP, record->cpu);
		waits_sleep(tracker->threads, thread, &record->call, record->transfers);
		if (waits_may_have_released(thread))
			waits_release(tracker->threads, thread,
				      waker_culprit(tracker->threads, &record->other));
	}
}

static void take_cpu(struct tracker *tracker, struct thread *thread, const struct traced *record)
{
	int64_t refill_ns = record->moment_ns;
	bool by_quota = thread->is_throttled && thread->held_by != CULPRIT_REALTIME_LIMIT;

	if (thread->place == PLACE_UNSURE) {
		thread->cpu = record->cpu;
		thread_spend(tracker, thread, tracker->now_ns, STATE_RUNNABLE,
			     unseen_culprit(thread));
	}
	/* After the refill it only had to wait its turn. */
	if (by_quota && refill_ns > thread->throttled_ns && refill_ns < tracker->now_ns) {
		thread_advance(tracker, thread, refill_ns);
		thread->is_throttled = false;
	}
	thread_advance(tracker, thread, tracker->now_ns);
	if (thread->woken_ns)
		account_add_latency(&thread->account, &tracker->threads->accounting,
				    (struct span){thread->woken_ns, tracker->now_ns});
	thread->woken_ns = 0;
	thread->is_throttled = false;
	thread_move(tracker, thread, PLACE_ON_CPU, record->cpu);
}

static void on_switch(struct tracker *tracker, const struct traced *record)
{
	struct tracked_cpu *cpu = &tracker->items[record->cpu];
	struct thread *going = seen_running(tracker, record);

	if (cpu->owner == CULPRIT_UNSEEN)
		cpu->owner = owner_culprit(tracker->threads, &record->other);
	if (going)
		leave_cpu(tracker, going, record);
	if (record->owner.is_followed)
		take_cpu(tracker, thread_of(tracker, record->owner.tid), record);
	hand_over(tracker, cpu, &record->owner);
	throttle_queue(tracker, cpu, record);
	throttle_realtime(tracker, cpu, &record->owner);
}

/* The kernel has told us nothing of a CPU while no followed thread had to do with it. */
static void join_queue(struct tracker *tracker, struct thread *thread, const struct traced *record)
{
	struct tracked_cpu *cpu = &tracker->items[record->cpu];

	if (!cpu->running && !cpu->queued)
		hand_over(tracker, cpu, &record->owner);
	thread_move(tracker, thread, PLACE_QUEUED, record->cpu);
}

static void on_wake(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = thread_of(tracker, record->tid);
	int64_t woken_ns = record->moment_ns ? record->moment_ns : tracker->now_ns;

	if (thread->place == PLACE_ON_CPU || thread->place == PLACE_QUEUED)
		return;
	culprit_id waker = is_stopped(thread) ? CULPRIT_STOPPED
					      : waker_culprit(tracker->threads, &record->other);

	if (record->other.cause == CAUSE_TASK && waker != CULPRIT_STOPPED)
		culprits_count_wake(culprits_of(tracker), waker);
	woken_ns = MIN(MAX(woken_ns, thread->life.end_ns), tracker->now_ns);
	if (thread->place == PLACE_BLOCKED)
		thread_advance(tracker, thread, woken_ns);
	else if (thread->place == PLACE_UNSURE && thread->first_state == 'D')
		thread_spend(tracker, thread, woken_ns, STATE_BLOCKED, CULPRIT_UNSEEN);
	else
		thread_spend(tracker, thread, woken_ns, STATE_SLEEPING, waker);
	waits_wake(tracker->threads, thread, &record->other, waker);
	thread->woken_ns = woken_ns;
	thread->is_realtime = record->state;
	thread->is_throttled = record->throttled_by != 0;
	thread->throttled_ns = woken_ns;
	if (thread->is_throttled)
		thread->held_by = throttling_culprit(tracker, record->throttled_by);
	join_queue(tracker, thread, record);
	if (!thread->is_throttled)
		thread_spend(tracker, thread, tracker->now_ns, STATE_RUNNABLE,
			     owner_culprit(tracker->threads, &record->owner));
}

static void on_move(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = thread_of(tracker, record->tid);

	if (thread->place == PLACE_UNSURE)
		thread_spend(tracker, thread, tracker->now_ns, STATE_RUNNABLE,
			     unseen_culprit(thread));
	thread_advance(tracker, thread, tracker->now_ns);
	if (thread->is_realtime)
		thread->is_throttled = false;
	join_queue(tracker, thread, record);
}

static void on_memory_event(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = seen_running(tracker, record);

	if (!thread)
		return;
	if (thread->fault && record->state == MEMORY_MAJOR_FAULT_ENDS)
		thread->fault = CULPRIT_MAJOR_FAULT;
	/* A fault that never ended was not served, and we cannot say how long it took. */
	if (record->state == MEMORY_FAULT)
		thread->fault = 0;
	thread_advance(tracker, thread, tracker->now_ns);
	thread->search = 0;
	if (record->state == MEMORY_RECLAIM)
		thread->search = CULPRIT_RECLAIM;
	else if (record->state == MEMORY_COMPACTION)
		thread->search = CULPRIT_COMPACTION;
	else if (record->state == MEMORY_FAULT)
		thread->fault = CULPRIT_MINOR_FAULT;
	else if (record->state != MEMORY_SEARCH_ENDS)
		thread->fault = 0;
}

static void on_birth(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = thread_of(tracker, record->tid);

	thread->process = record->owner.process;
	thread_table_rename(tracker->threads, thread, record->owner.name);
	if (thread->place == PLACE_UNSURE)
		thread->place = PLACE_ASLEEP;
}

static void on_end(struct tracker *tracker, const struct traced *record)
{
	struct thread *thread = seen_running(tracker, record);

	if (!thread)
		return;
	thread_advance(tracker, thread, tracker->now_ns);
	thread_move(tracker, thread, PLACE_UNSURE, record->cpu);
	thread->latest = (struct usage){
		.counts = {record->totals.migrations, record->totals.voluntary,
			   record->totals.involuntary},
		.running_ns = UNAVAILABLE,
		.run_delay_ns = UNAVAILABLE,
		.minor_faults = record->totals.minor_faults,
		.major_faults = record->totals.major_faults,
	};
	thread_table_end(tracker->threads, thread);
}

void tracker_note_losses(struct tracker *tracker, uint32_t losses, int64_t now_ns)
{
	/* Two CPUs can read the count in one order, and store their records in the other. */
	int32_t lost = (int32_t)(losses - tracker->losses);

	if (lost <= 0)
		return;
	tracker->losses = losses;
	tracker->lost_events += lost;
	for_each_item(item, tracker->threads) {
		struct thread *thread = *item;

		if (thread->place == PLACE_ENDED)
			continue;
		if (thread->place == PLACE_UNSURE && thread->first_state == 'S')
			thread->place = PLACE_ASLEEP;
		thread_advance(tracker, thread, tracker->now_ns);
		thread_spend(tracker, thread, now_ns, STATE_UNKNOWN, CULPRIT_LOST_EVENTS);
		thread_move(tracker, thread, PLACE_UNSURE, -1);
		thread->lost_events += lost;
		thread->first_state = 0;
		thread->woken_ns = 0;
		thread->is_throttled = false;
		thread->fault = 0;
		thread->search = 0;
		turns_forget_turn(&thread->turns);
	}
	for_each_item(cpu, tracker) {
		cpu->owner = CULPRIT_UNSEEN;
		cpu->is_interrupted = false;
	}
}

void tracker_feed(struct tracker *tracker, const struct traced *record)
{
	if (record->cpu >= tracker->count)
		return;
	tracker_note_losses(tracker, record->losses, record->time_ns);
	tracker->now_ns = MAX(tracker->now_ns, record->time_ns);
	tracker->events++;
	switch (record->kind) {
	case TRACED_OWNER:
		on_owner(tracker, record);
		break;
	case TRACED_SWITCH:
		on_switch(tracker, record);
		break;
	case TRACED_WAKE:
		on_wake(tracker, record);
		break;
	case TRACED_MOVE:
		on_move(tracker, record);
		break;
	case TRACED_MEMORY:
		on_memory_event(tracker, record);
		break;
	case TRACED_POLL:
	case TRACED_ANSWER:
		on_look(tracker, record);
		break;
	case TRACED_BIRTH:
		on_birth(tracker, record);
		break;
	case TRACED_RENAME:
		thread_table_rename(tracker->threads, thread_of(tracker, record->tid),
				    record->owner.name);
		break;
	case TRACED_EXIT:
		on_end(tracker, record);
		break;
	default:
		break;
	}
	thread_table_thin(tracker->threads);
}

/* With no event to go by, it has been doing all along what /proc said. */
static void settle_unsure(struct tracker *tracker, struct thread *thread, int64_t now_ns)
{
	char state = thread->first_state;
	int64_t running_ns = count_since(thread->latest.running_ns, thread->at_start.running_ns);
	bool was_starved = running_ns == 0;

	if (!state || thread->latest_state == PROC_GONE)
		state = thread->latest_state;
	if (!state || state == PROC_GONE)
		thread_spend(tracker, thread, now_ns, STATE_UNKNOWN, CULPRIT_LOST_EVENTS);
	else if (state == 'D')
		thread_spend(tracker, thread, now_ns, STATE_BLOCKED, unseen_culprit(thread));
	else if (state != 'R')
		thread_spend(tracker, thread, now_ns, STATE_SLEEPING, CULPRIT_STILL_ASLEEP);
	else if (was_starved)
		thread_spend(tracker, thread, now_ns, STATE_RUNNABLE, unseen_culprit(thread));
	else
		thread_spend(tracker, thread, now_ns, STATE_RUNNING, CULPRIT_OWN_CODE);
}

void tracker_settle(struct tracker *tracker, struct thread *thread, int64_t now_ns)
{
	struct span wait = {thread->woken_ns, now_ns};

	if (thread->place == PLACE_UNSURE)
		settle_unsure(tracker, thread, now_ns);
	thread_advance(tracker, thread, now_ns);
	/* A wake-up that is still waiting must not hide behind the shorter ones that ended. */
	if (wait.start_ns && wait.end_ns - wait.start_ns > thread->account.latency.totals.max)
		account_add_latency(&thread->account, &tracker->threads->accounting, wait);
	account_end_stall(&thread->account, &tracker->threads->accounting);
	if (thread->latest_state != PROC_GONE)
		waits_end(tracker->threads, thread, now_ns);
	thread_move(tracker, thread, PLACE_UNSURE, thread->cpu);
}

void tracker_catch_up(struct tracker *tracker, struct thread *thread, int64_t now_ns)
{
	/* A sleep is blamed on whoever ends it. */
	if (thread->place != PLACE_ASLEEP)
		thread_advance(tracker, thread, now_ns);
	account_end_stall(&thread->account, &tracker->threads->accounting);
}

void tracker_mark_culprits(const struct tracker *tracker)
{
	for_each_item(cpu, tracker)
		culprits_mark(culprits_of(tracker), cpu->owner);
	for (size_t i = 0; i < MIN(tracker->throttler_count, REMEMBERED_CGROUPS); i++)
		culprits_mark(culprits_of(tracker), tracker->throttlers[i].culprit);
}

void tracker_free(struct tracker *tracker)
{
	free(tracker->items);
	*tracker = (struct tracker){0};
}
