#include "trace/calls.h"

#include "base/file.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* Older headers lack these, which have one number on every architecture. */
#define EPOLL_PWAIT2 441
#define FUTEX_WAITV 449
#define LOCK_PI2 13
/* What glibc keeps in a mutex that has waiters. */
#define CONTENDED 2
#define OWN_FRAME_BYTES 4096

#if defined(__x86_64__)
const struct register_layout call_registers = {
	21, .sp = 19, .call = 15, {14, 13, 12, 7}, .are_members = true};
#elif defined(__aarch64__)
const struct register_layout call_registers = {36, .sp = 31, .call = 35, {34, 1, 2, 3}};
#else
const struct register_layout call_registers = {0};
#endif

const char *call_name(int number)
{
	static const struct {
		int number;
		const char *name;
	} names[] = {
#define NAME(name) {SYS_##name, #name},
#include <call_names.h>
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i].number == number)
			return names[i].name;
	return NULL;
}

static enum call_kind futex_kind(const struct call *call)
{
	int command = (int)call->operation & FUTEX_CMD_MASK;
	/* musl waits for a condition in the same way, but on a word of its own stack. */
	bool is_own_word = call->object - call->sp < OWN_FRAME_BYTES;

	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		return CALL_LOCK;
	if (command == FUTEX_WAIT && call->value == CONTENDED && !call->has_timeout && !is_own_word)
		return CALL_LOCK;
	return command == FUTEX_WAIT && !call->value ? CALL_PARK : CALL_CONDITION;
}

enum call_kind call_kind_of(const struct call *call)
{
	switch (call->number) {
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case EPOLL_PWAIT2:
	case SYS_io_uring_enter:
		return CALL_EVENT_POLL;
#ifdef SYS_poll
	case SYS_poll:
	case SYS_select:
#endif
	case SYS_ppoll:
	case SYS_pselect6:
		return CALL_POLL;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return CALL_SLEEP;
	case SYS_futex:
		return futex_kind(call);
	case FUTEX_WAITV:
		return CALL_CONDITION;
	case SYS_flock:
	case SYS_fcntl:
		return CALL_LOCK;
	default:
		/* Outside any call it was stopped, or waits for a page from userfaultfd. */
		return call->number < 0 ? CALL_LOCK : CALL_INPUT;
	}
}

enum call_reach call_reach_of(const struct call *call)
{
	switch (call->number) {
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return call->operation > 1 ? REACH_ANYONE : REACH_ONE;
	case SYS_accept:
	case SYS_accept4:
		return REACH_ANYONE;
	case SYS_connect:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendfile:
	case SYS_wait4:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return REACH_ONE;
	default:
		if (call_kind_of(call) != CALL_POLL)
			return REACH_OTHER;
		/* A select of no descriptors is a sleep. */
		return (uint32_t)call->object ? REACH_ANYONE : REACH_ONE;
	}
}

enum call_role call_role_of(int number)
{
	enum call_kind kind = call_kind_of(&(struct call){.number = number});

	if (kind == CALL_EVENT_POLL || kind == CALL_POLL)
		return ROLE_POLL;
	return number == SYS_sendto || number == SYS_sendmsg ? ROLE_SEND : ROLE_NONE;
}

/* The file has the number, six arguments unless that is -1, and then sp and pc. */
bool call_read(pid_t tid, struct call *call, uint64_t *pc)
{
	auto_free char *text = file_read("/proc/%d/syscall", tid);
	uint64_t words[8] = {0};
	size_t count = 0;
	char *rest;

	if (!text)
		return false;
	int number = (int)strtol(text, &rest, 10);

	while (count < COUNT_OF(words) && *rest == ' ')
		words[count++] = strtoull(rest, &rest, 16);
	if (count < 2)
		return false;
	*call = (struct call){words[count - 2],	  words[0],	      number,
			      (uint32_t)words[1], (uint32_t)words[2], words[3] != 0};
	*pc = words[count - 1];
	return true;
}
