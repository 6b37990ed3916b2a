/* This architecture's system calls: their names, their registers, and what they wait for. */
#pragma once

#include "base/common.h"
#include "trace/bpf/records.h"

#ifdef __aarch64__
#define CALL_FUNCTION_PREFIX "__arm64_"
#else
#define CALL_FUNCTION_PREFIX "__x64_"
#endif

/* What a thread that sleeps in a call may be waiting for. */
enum call_kind {
	CALL_EVENT_POLL, /* epoll and io_uring: a loop has one such place to wait */
	CALL_POLL,	 /* poll and select, which also serve to wait for one answer */
	CALL_SLEEP,	 /* a time */
	CALL_INPUT,	 /* anything else from outside, as in read or accept */
	CALL_CONDITION,	 /* another thread: for work, or to be let go on */
	CALL_PARK,	 /* work from a scheduler in the program, as in Go */
	CALL_LOCK,	 /* certainly not work */
};

/* Whom it waits for. */
enum call_reach {
	REACH_OTHER,
	REACH_ANYONE, /* any of several descriptors, or a new client */
	REACH_ONE,    /* one peer, or the clock */
};

extern const struct register_layout call_registers;

/* NULL if it has none. */
const char *call_name(int number);
enum call_role call_role_of(int number);
enum call_kind call_kind_of(const struct call *call);
enum call_reach call_reach_of(const struct call *call);
/* Where a thread sleeps now, as /proc has it. False if it does not. */
bool call_read(pid_t tid, struct call *call, uint64_t *pc);
