/* What all parts of the filter share: its CPUs, its threads, and the ring of its records. */
#pragma once

#include "trace/bpf/kernel.h"
#include "trace/bpf/records.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define DEEPEST_FRAME 3
#define DEEPEST_NAMESPACE 8
#define UP_TO(member) __builtin_offsetof(struct traced, member)
#define INLINE static inline __attribute__((always_inline))

const volatile struct filter_settings settings;
struct filter_totals totals;

struct cpu {
	__s32 waiting; /* followed threads that are queued here */
	__u32 depth;
	__u32 task; /* 1 + the kernel's own number for the task in frame 0, or 0 */
	__u32 in_vain[EXTRA_COUNT];
	/* A device or another CPU has interrupted it since its last switch or NET_RX. */
	bool was_called_on;
	bool in_bare_timer; /* frame 1 is a timer whose interrupt was not traced */
	bool is_told;	    /* of the interrupt on top */
	bool is_sampling;
	__s64 sent_ns;	      /* the last IPI that it took */
	__s64 interrupted_ns; /* when the followed thread on it last was */
	__s64 piece_sampled_ns;
	struct {
		__s64 weight_ns; /* 0 unless the thread that has just got this CPU owes a sample */
		__u32 reason;
	} owed;
	struct cpu_owner frames[DEEPEST_FRAME + 1]; /* the task, and the interrupts on top of it */
	struct sending {
		struct cpu_owner sender;
		__s64 sent_ns;
	} call, reschedule; /* the IPIs that are on their way here */
	struct {
		__u64 function;
		__s64 began_ns;
		__u32 usual_ns;
	} send; /* the last that it sent */
} __attribute__((aligned(64)));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_FOLLOWED);
	__type(key, __s32);
	__type(value, struct followed);
} threads SEC(".maps");

/* An enum hint for each. It spares most tasks the hash. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TID_HINTS);
	__type(key, __u32);
	__type(value, __u8);
} hints SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sends);
} sends SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RECORD_RING_BYTES);
} ring SEC(".maps");

INLINE struct cpu *cpu_at(__u32 number)
{
	return bpf_map_lookup_elem(&cpus, &number);
}

INLINE struct cpu *this_cpu(void)
{
	return cpu_at(bpf_get_smp_processor_id());
}

INLINE struct cpu_owner *top_of(struct cpu *cpu)
{
	return &cpu->frames[cpu->depth & DEEPEST_FRAME];
}

INLINE __u8 *hint_for(__s32 tid)
{
	__u32 index = (__u32)tid % TID_HINTS;

	return bpf_map_lookup_elem(&hints, &index);
}

INLINE bool may_be_followed(__s32 tid)
{
	const __u8 *hint = hint_for(tid);

	return hint && *hint;
}

INLINE struct followed *find(__s32 tid)
{
	if (!may_be_followed(tid))
		return NULL;
	return bpf_map_lookup_elem(&threads, &tid);
}

/* As our PID namespace numbers it; 0 if it is outside. */
static __noinline __s32 tid_in_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	unsigned deepest = BPF_CORE_READ(pid, level);

	for (unsigned level = 1; level <= deepest && level < DEEPEST_NAMESPACE; level++) {
		struct upid *number = pid->numbers + level;

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

INLINE __s32 tid_of(struct task_struct *task)
{
	return settings.pid_namespace ? tid_in_namespace(task) : task->pid;
}

/* The same, for a pointer that the verifier does not know to be a task's. */
INLINE __s32 read_tid(struct task_struct *task)
{
	return settings.pid_namespace ? tid_in_namespace(task) : BPF_CORE_READ(task, pid);
}

INLINE struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

INLINE struct transfers transfers_of(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->ioac.syscr))
		return (struct transfers){0};
	return (struct transfers){(__u16)task->ioac.syscr, (__u16)task->ioac.syscw};
}

INLINE struct transfers current_transfers(void)
{
	if (settings.has_register_helper)
		return transfers_of(bpf_get_current_task_btf());
	struct task_struct *task = current_task();

	if (!bpf_core_field_exists(task->ioac.syscr))
		return (struct transfers){0};
	return (struct transfers){(__u16)BPF_CORE_READ(task, ioac.syscr),
				  (__u16)BPF_CORE_READ(task, ioac.syscw)};
}

INLINE __s32 current_process(void)
{
	struct task_struct *task = current_task();

	if (settings.pid_namespace)
		return tid_in_namespace(BPF_CORE_READ(task, group_leader));
	return (__s32)(bpf_get_current_pid_tgid() >> 32);
}

INLINE __s32 current_tid(void)
{
	if (settings.pid_namespace)
		return tid_in_namespace(current_task());
	return (__s32)bpf_get_current_pid_tgid();
}

INLINE struct traced *begin(enum traced_kind kind, __u64 size, __s32 tid)
{
	struct traced *record = bpf_ringbuf_reserve(&ring, size, 0);

	if (!record) {
		__sync_fetch_and_add(&totals.losses, 1);
		return NULL;
	}
	record->time_ns = (__s64)bpf_ktime_get_ns();
	record->losses = totals.losses;
	record->kind = (__u8)kind;
	record->cpu = (__u16)bpf_get_smp_processor_id();
	record->tid = tid;
	return record;
}

/* We poll: waking the reader would cost this CPU an interrupt. */
INLINE int submit(struct traced *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
