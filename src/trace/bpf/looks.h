/* The part of the filter that sees a thread look for work without sleeping. */
#pragma once

#include "trace/bpf/sampler.h"

#define LOOP_FRAMES_BYTES 1024

/*
 * A thread that looks for work may find some at once, and so never sleep. PostgreSQL does not even
 * poll then, if its client has had the CPU meanwhile. But it has sent that client an answer, from
 * about as far down its stack as it sleeps.
 */
static __noinline int tell_look(enum traced_kind kind, __s32 tid)
{
	struct followed *thread = find(tid);
	struct call call;

	if (!thread)
		return 0;
	read_call(&call);
	if (kind == TRACED_ANSWER &&
	    (settings.roles[(__u32)call.number % CALL_NUMBERS] != ROLE_SEND ||
	     call.sp + LOOP_FRAMES_BYTES < thread->sleep_sp))
		return 0;
	bool is_elsewhere = kind == TRACED_POLL && call.sp != thread->poll_sp;
	__s64 now_ns = (__s64)bpf_ktime_get_ns();
	__s64 last_ns = thread->looked_ns;

	note_look(thread, tid, kind == TRACED_POLL ? call.sp : 0, now_ns);
	if (now_ns - thread->told_ns < LOOK_TOLD_NS && !is_elsewhere)
		return 0;
	struct traced *record = begin(kind, UP_TO(call) + sizeof(call), tid);

	if (!record)
		return 0;
	thread->told_ns = now_ns;
	record->moment_ns = last_ns;
	record->call = call;
	return submit(record);
}

INLINE int tell_poll(void)
{
	__s32 tid = current_tid();

	return may_be_followed(tid) ? tell_look(TRACED_POLL, tid) : 0;
}

/* The tracer gives these the architecture's prefix. */
#define POLL(name)                                                                                 \
	SEC("fentry/sys_" #name) int on_##name(void)                                               \
	{                                                                                          \
		return tell_poll();                                                                \
	}
POLL(epoll_wait)
POLL(epoll_pwait)
POLL(epoll_pwait2)
POLL(poll)
POLL(ppoll)
POLL(select)
POLL(pselect6)
POLL(io_uring_enter)

/* In place of fentry. It slows every task's calls, so it is attached only while it is needed. */
SEC("tp_btf/sys_enter")
int on_call(__u64 *arguments)
{
	if (settings.roles[arguments[1] % CALL_NUMBERS] != ROLE_POLL)
		return 0;
	return tell_poll();
}
