/* The records that the filter sends to the BPF tracer. Both include this. */
#pragma once

#include "result/causes.h"

#include <linux/types.h>

#define MOST_FOLLOWED 8192
#define TID_HINTS 65536
#define RECORD_RING_BYTES (8 << 20)
#define STACK_DEPTH 32
#define TASK_NAME_BYTES 16
#define OWNER_NAME_BYTES 32
#define SAMPLE_RING_BYTES (4 << 20)
#define SAMPLE_KERNEL_DEPTH 48
#define STACK_PAGE_BYTES 4096
#define STACK_PAGES 16
#define REGISTER_WORDS 36
#define CALL_NUMBERS 512
#define MOST_HOMES 2
/* In place of the stack pointer of a thread that a signal has stopped. */
#define STOPPED_SP 1
/* A loop that goes round faster than this is told of only so often. */
#define LOOK_TOLD_NS 1000000LL

/* What a CPU is doing. Its cause is CAUSE_OUTSIDE if it is idle, and CAUSE_UNKNOWN until seen. */
struct cpu_owner {
	union {
		struct {
			__u8 cause;	/* an enum cause */
			__u8 interrupt; /* an enum interrupt, if a row of the table names it */
		};
		__u16 kind; /* both at once, as other CPUs read them */
	};
	__u8 is_followed;
	__u8 is_realtime;
	__s32 tid;    /* of a task, or of the sender of an IPI; as are the members below */
	__u64 detail; /* a softirq's number, the function of a timer, work item or IPI, or 0 */
	union {
		char name[OWNER_NAME_BYTES]; /* of a task, or of a device's handler */
		struct {
			char task_name[TASK_NAME_BYTES];
			__s32 process;
			__s32 priority; /* as the kernel counts: below 100 is real-time */
		};
	};
};

/* A system call, and where the thread made it. */
struct call {
	__u64 sp;
	__u64 object; /* its first argument */
	__s32 number; /* negative if the thread is in none */
	/* These three mean something for a futex. */
	__u32 operation, value, has_timeout;
};

/* The reads and writes that a thread has ended. They wrap, and are 0 if the kernel keeps none. */
struct transfers {
	__u16 reads, writes;
};

enum traced_kind {
	TRACED_OWNER,  /* owner took the CPU, above or from tid, with no switch */
	TRACED_SWITCH, /* from other, which is tid if that is followed, to owner */
	TRACED_WAKE,   /* other began at moment_ns to wake tid, which now waits behind owner */
	TRACED_MOVE,   /* tid, which was waiting for one CPU, now waits behind owner */
	TRACED_MEMORY, /* tid began or ended what state says */
	TRACED_BIRTH,  /* owner names the new thread */
	TRACED_POLL,   /* tid began a call that looks for work; its last was at moment_ns */
	TRACED_ANSWER, /* the same as it wakes a client */
	TRACED_RENAME,
	TRACED_EXIT,
};

/* How a thread leaves its CPU. */
enum leaving {
	LEAVES_RUNNABLE,
	LEAVES_SLEEPING,
	LEAVES_BLOCKED,
};

enum memory_event {
	MEMORY_FAULT,
	MEMORY_MINOR_FAULT_ENDS,
	MEMORY_MAJOR_FAULT_ENDS,
	MEMORY_SIGNAL, /* which is how a fault ends that could not be served */
	MEMORY_RECLAIM,
	MEMORY_COMPACTION,
	MEMORY_SEARCH_ENDS, /* either of those two searches for memory */
};

/* Each kind is cut short after the last member that it uses. */
struct traced {
	__s64 time_ns;
	__u32 losses; /* records that found no room so far */
	__u8 kind;
	__u8 state; /* an enum leaving or enum memory_event */
	__u16 cpu;
	__s32 tid;
	union {
		struct transfers transfers; /* as tid sleeps, or an interrupt ends */
		__u32 transit_ns;	    /* as an IPI takes it: how long ago that was sent */
	};
	struct cpu_owner owner;
	struct cpu_owner other;
	__u64 throttled_by; /* the id of a cgroup that is out of quota, or 0 */
	__s64 moment_ns;    /* in a switch: when owner's quota was last refilled, or 0 */
	union {
		struct call call; /* of a thread that leaves sleeping, or polls */
		struct {
			__u64 stack[STACK_DEPTH];
			/* Grows with each read, write, fault and fork; or 0. */
			__u64 progress;
		}; /* of a thread that leaves blocked */
		struct {
			__s64 migrations, voluntary, involuntary, minor_faults, major_faults;
		} totals; /* of one that exits */
	};
};

enum sample_reason {
	SAMPLE_RUNNING, /* an interrupt found it long at work */
	SAMPLE_STALLED, /* it is back from a stall, and has not moved yet */
	SAMPLE_WOKEN,	/* the same after a sleep */
	SAMPLE_WAKING,	/* it is ending another thread's long wait */
	SAMPLE_ASLEEP,	/* the unwinder took it, as the watch ended */
};

/* What is known of a sample besides its stacks. */
struct sample_facts {
	__s64 time_ns;
	__s64 weight_ns; /* the time before it that it stands for */
	__s32 tid, process;
	__s32 mmap_lock_owner; /* or 0 */
	__s32 call;	       /* negative if it is in none */
	__u32 reason;
	__u32 program;	   /* changes with each exec */
	__s32 forked_from; /* the process whose code it still has, or 0 */
};

/* It is cut short after the pages that could be read. */
struct raw_sample {
	struct sample_facts facts;
	__u64 registers[REGISTER_WORDS];
	__u64 kernel[SAMPLE_KERNEL_DEPTH];
	__u8 stack[STACK_PAGES][STACK_PAGE_BYTES]; /* from the page that the stack pointer is in */
};

/* What the kernel keeps for a followed thread. We add one with this all zeros. */
struct followed {
	__u32 queue;	/* 1 + the CPU that it waits for, or 0 */
	__u8 leaving;	/* how it last left a CPU */
	__u8 is_waking; /* so waking_ns and waker are of this wake-up */
	__s64 left_ns, waking_ns;
	__s64 turn_ns;	  /* when it last took up work */
	__s64 looked_ns;  /* when it last looked for some */
	__s64 told_ns;	  /* when a record last showed either */
	__s64 sampled_ns; /* when it last was, as it ran */
	__s64 let_go_ns;  /* the same, as it ended another's wait */
	__s64 waited_ns;  /* in its earlier sleeps in a row at sleep_sp */
	__s64 covered_ns; /* how much of that its samples stand for */
	__u64 sleep_sp, poll_sp;
	struct transfers transfers; /* at its last interrupt */
	__u32 forks;
	struct cpu_owner waker;
};

/* Whether threads are followed whose tid is this, modulo TID_HINTS. */
enum hint {
	HINT_NONE,
	HINT_ONE,     /* which takes the hint along when it ends */
	HINT_LASTING, /* several, or one that the reader added */
};

/* What followed threads have sent on sockets. */
struct sends {
	__u64 calls, bytes;
};

/* The lower halves of the stack pointers with which a thread waits for work. Zeros if unknown. */
struct homes {
	__u32 sp[MOST_HOMES];
	__u32 reads_are_turns;
};

/* A stall must be this long to be among the worst, or to be the larger piece of such a one. */
struct bar {
	__s64 whole_ns, piece_ns;
};

/* Which word of the kernel's struct pt_regs holds what. */
struct register_layout {
	__u32 count; /* 0 on an architecture that we do not know */
	__u32 sp, call, arguments[4];
	__u32 are_members; /* each a whole one, which the verifier lets us read in place */
};

enum call_role {
	ROLE_NONE,
	ROLE_POLL,
	ROLE_SEND,
};

/* Set before loading. */
struct filter_settings {
	__s64 sampled_wait_ns, sampled_stall_ns; /* the least that is worth a sample */
	__s64 longest_sample_gap_ns;
	struct register_layout registers;
	__u32 cpu_count;
	__u32 pid_namespace; /* ours, unless it is the first one */
	__u8 has_register_helper;
	__u8 takes_samples;
	__u8 resumes_by_irq_work, resumes_by_ipi;
	__u8 roles[CALL_NUMBERS];
};

/* What can cost too much to be traced all the time. */
enum tracer_extra {
	EXTRA_SOFTIRQS, /* on at first */
	EXTRA_SENDERS,	/* of IPIs; on at first */
	EXTRA_CALLS, /* shows the polls that it would not see otherwise, and slows every task's */
	EXTRA_COUNT
};

struct filter_totals {
	__u32 losses;
	__u32 unfollowed; /* threads for which there was no room */
	__u32 has_throttled;
	__u32 in_vain[EXTRA_COUNT]; /* events that took no followed thread's time */
};
