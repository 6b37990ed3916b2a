/* The tracker's second job: what each sleep was for, who ended it, and which turns ran long. */
#pragma once

#include "trace/timeline/thread_table.h"

/* Call each once the thread's time is accounted for up to then. */
void waits_sleep(struct thread_table *threads, struct thread *thread, const struct call *call,
		 struct transfers transfers);
/* After waits_sleep. It may have let go of a lock just before, with no waiter asleep to wake. */
bool waits_may_have_released(const struct thread *thread);
void waits_release(struct thread_table *threads, const struct thread *thread, culprit_id as_waker);
/* calls_seen_ns is since when every poll has been seen. */
void waits_look(struct thread_table *threads, struct thread *thread, const struct traced *record,
		int64_t calls_seen_ns);
void waits_tick(struct thread_table *threads, struct thread *thread, struct transfers transfers,
		bool sees_polls);
/* The thread has just been accounted asleep or blocked until a wake-up by this waker. */
void waits_wake(struct thread_table *threads, struct thread *thread, const struct cpu_owner *waker,
		culprit_id waker_culprit);
/* The watch is over for a thread that lives on. */
void waits_end(struct thread_table *threads, struct thread *thread, int64_t now_ns);
