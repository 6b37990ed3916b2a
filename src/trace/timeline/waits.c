#include "trace/timeline/waits.h"

/* Stands for any lock in the kernel, where no futex is waited on. */
#define KERNEL_OBJECT 1
/* On its way out of a long wait, a thread may have a brief one that is not worth handing on. */
#define SHORTEST_CONVOY_NS NS_PER_MS
/* A holder's work matches a wait to within this part of it. */
#define WAIT_PER_MARGIN 4

static void keep_turn(struct thread_table *threads, const struct thread *thread, struct turn turn,
		      bool is_cut_short)
{
	if (!turn.span.start_ns || span_length(turn.span) <= threads->accounting.threshold_ns)
		return;
	struct freeze freeze = {turn, thread->tid, thread->process, .is_cut_short = is_cut_short};

	memcpy(freeze.thread_name, thread->name, sizeof(freeze.thread_name));
	thread_table_blame(threads, thread, turn.span, &freeze.blame);
	freezes_add(&threads->freezes, &freeze);
}

static struct effort effort_of(const struct thread *thread, struct transfers transfers)
{
	return (struct effort){thread->account.time_ns[STATE_RUNNING], transfers.reads,
			       transfers.writes};
}

/*
 * A lock that comes free between two timed tries wakes nobody. But its holder, which had been at
 * work since before the first, goes to sleep just then, as Python's does until the GIL is taken.
 */
static void find_silent_release(struct thread_table *threads, struct thread *thread)
{
	const struct release *release = &threads->release;
	const struct wait *wait = &thread->turns.wait;
	int64_t margin_ns = span_length(wait->span) / WAIT_PER_MARGIN;

	if (wait->is_over || wait->is_asleep || wait->sleeps < 2 ||
	    release->process != thread->process)
		return;
	if (release->work.start_ns > wait->span.start_ns + margin_ns ||
	    release->work.end_ns < wait->span.end_ns ||
	    release->work.end_ns > wait->span.end_ns + margin_ns)
		return;
	if (turns_prove_held_up(&thread->turns))
		account_join_sleeps(&thread->account, &threads->accounting, wait->span,
				    release->holder);
}

void waits_sleep(struct thread_table *threads, struct thread *thread, const struct call *call,
		 struct transfers transfers)
{
	find_silent_release(threads, thread);
	keep_turn(threads, thread,
		  turns_sleep(&thread->turns, call, effort_of(thread, transfers),
			      thread->life.end_ns),
		  false);
}

bool waits_may_have_released(const struct thread *thread)
{
	return thread->life.end_ns - thread->turns.awake_ns >= SHORTEST_FREEZE_NS &&
	       thread->turns.wait.site->kind == CALL_CONDITION;
}

void waits_release(struct thread_table *threads, const struct thread *thread, culprit_id as_waker)
{
	threads->release = (struct release){{thread->turns.awake_ns, thread->life.end_ns},
					    {thread->tid, as_waker},
					    thread->process};
}

void waits_look(struct thread_table *threads, struct thread *thread, const struct traced *record,
		int64_t calls_seen_ns)
{
	const struct call *call = record->kind == TRACED_POLL ? &record->call : NULL;
	struct turns *turns = &thread->turns;
	bool was_spinning = turns_spin(turns);

	find_silent_release(threads, thread);
	keep_turn(threads, thread, turns_look(turns, call, record->moment_ns, record->time_ns),
		  false);
	if (turns->turn.span.start_ns == record->time_ns)
		thread->prompted_ns = thread->news_ns = record->time_ns;
	/* It had been going round all along, while we could not see that. */
	if (!was_spinning && turns_spin(turns))
		freezes_retract(&threads->freezes, thread->tid,
				(struct span){calls_seen_ns, turns->first_poll_ns});
}

void waits_tick(struct thread_table *threads, struct thread *thread, struct transfers transfers,
		bool sees_polls)
{
	keep_turn(threads, thread,
		  turns_tick(&thread->turns, effort_of(thread, transfers), sees_polls,
			     thread->life.end_ns),
		  false);
}

/* In a convoy each waiter is let go by the one before it, which was only waiting too. */
static bool is_in_convoy(const struct held_wait *before, const struct held_wait *wait, pid_t tid)
{
	return before->holder.tid && before->holder.tid != tid && before->object == wait->object &&
	       2 * span_overlap(before->span, wait->span) >= span_length(wait->span);
}

/*
 * A dispatcher wakes an idle worker just after it got the work itself. A holder has been at work
 * since before the wait began. News is handed on from thread to thread; a timeout is not.
 */
static enum waker_kind judge_sibling(struct thread *thread, const struct thread *sibling,
				     struct held_wait *wait)
{
	int64_t early_ns = wait->span.start_ns + span_length(wait->span) / WAIT_PER_MARGIN;

	thread->news_ns = MAX(thread->news_ns, sibling->news_ns);
	thread->prompted_ns = MAX(thread->prompted_ns, sibling->news_ns);
	if (is_in_convoy(&sibling->last_wait, wait, thread->tid)) {
		wait->holder = sibling->last_wait.holder;
		wait->is_held_up = sibling->last_wait.is_held_up;
	} else {
		wait->is_held_up = sibling->prompted_ns <= early_ns;
	}
	return wait->is_held_up ? WOKEN_BY_BUSY_SIBLING : WOKEN_BY_NEWS;
}

static bool is_timeout(const struct thread_table *threads, const struct cpu_owner *waker,
		       culprit_id culprit)
{
	/* PREEMPT_RT runs timers in a softirq. A waker that was not seen is no news either. */
	return waker->cause == CAUSE_TIMER || waker->cause == CAUSE_UNKNOWN ||
	       same_text(culprits_get(&threads->accounting.culprits, culprit)->name, "HRTIMER");
}

void waits_wake(struct thread_table *threads, struct thread *thread, const struct cpu_owner *waker,
		culprit_id waker_culprit)
{
	struct thread_timeline *timeline = &thread->account.timeline;
	const struct wait *sleeps = &thread->turns.wait;
	bool is_task = waker->cause == CAUSE_TASK;
	const struct thread *sibling =
		is_task && waker->is_followed ? thread_table_find(threads, waker->tid) : NULL;
	enum waker_kind kind =
		is_timeout(threads, waker, waker_culprit) ? WOKEN_BY_TIMER : WOKEN_BY_NEWS;
	int64_t now_ns = thread->life.end_ns;

	if (!timeline->count)
		return;
	struct state_interval *last = &timeline->items[timeline->count - 1];
	struct held_wait wait = {{last->start_ns, now_ns},
				 {is_task ? waker->tid : 0, waker_culprit},
				 .object = KERNEL_OBJECT};
	bool is_sleep = thread->place != PLACE_BLOCKED;

	if (is_sleep && sleeps->is_asleep) {
		wait.span.start_ns = sleeps->span.start_ns;
		wait.object = sleeps->site->object;
	}
	if (sibling)
		kind = judge_sibling(thread, sibling, &wait);
	else if (is_sleep)
		thread->prompted_ns = now_ns;
	if (!sibling && is_sleep && kind == WOKEN_BY_NEWS)
		thread->news_ns = now_ns;
	if (wait.holder.tid && span_length(wait.span) >= SHORTEST_CONVOY_NS)
		thread->last_wait = wait;
	if (last->state == (is_sleep ? STATE_SLEEPING : STATE_BLOCKED) && last->end_ns == now_ns) {
		last->holder = wait.holder;
		if (is_sleep)
			last->culprit = wait.holder.culprit;
	}
	if (is_sleep && turns_wake(&thread->turns, kind, now_ns))
		account_join_sleeps(&thread->account, &threads->accounting, wait.span, wait.holder);
}

void waits_end(struct thread_table *threads, struct thread *thread, int64_t now_ns)
{
	struct turn turn = turns_end(&thread->turns, now_ns);

	keep_turn(threads, thread, turn, turn.span.end_ns == now_ns);
	thread_table_judge(threads, thread);
}
