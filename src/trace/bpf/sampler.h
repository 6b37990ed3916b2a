/*
 * The part of the filter that copies stacks. It does so only once something has proved long, so a
 * thread that goes briskly about its work is never sampled. Only the running task's memory can be
 * read, so a wait is sampled just after it, before the thread has moved.
 */
#pragma once

#include "trace/bpf/state.h"

/* A turn is sampled from this age on, at gaps of a part of its age. */
#define SAMPLED_TURN_NS 1000000
#define GAPS_PER_AGE 16
#define TRANSFERS_OF_A_BACKLOG 32
/* A turn of this age is more likely a thread that always runs than a freeze. */
#define OLD_TURN_NS 2000000000LL
#define BETWEEN_PIECES_NS 100000000

/* How many quarters of the ring a sample may fill. */
enum urgency {
	SPARE = 1,
	USEFUL = 2,
	NEEDED = 4,
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SAMPLE_RING_BYTES);
} samples SEC(".maps");

/* One for each CPU. A ring reserves only fixed sizes, and most stacks are small. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct raw_sample);
} drafts SEC(".maps");

/* A perf event for each CPU, which nobody reads. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} bells SEC(".maps");

/* From the reader, by tid modulo their number. A clash only costs samples. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MOST_FOLLOWED);
	__type(key, __u32);
	__type(value, struct homes);
} homes SEC(".maps");

/* From the reader. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bar);
} bar SEC(".maps");

/* Where the running task's registers were saved as it entered the kernel. */
INLINE const __u64 *saved_registers(void)
{
	struct task_struct *task = current_task();

	if (settings.has_register_helper)
		return (const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return BPF_CORE_READ(task, stack) + KERNEL_STACK_BYTES - bpf_core_type_size(struct pt_regs);
}

INLINE void read_registers(__u64 words[REGISTER_WORDS])
{
	bpf_probe_read_kernel(words, settings.registers.count * sizeof(*words), saved_registers());
}

/* The verifier knows the settings, and so that this is within bounds. */
#define REGISTER(words, name) ((words)[settings.registers.name])

INLINE void describe_call(struct call *call, const __u64 *words)
{
	call->sp = REGISTER(words, sp);
	call->number = (__s32)REGISTER(words, call);
	call->object = REGISTER(words, arguments[0]);
	call->operation = (__u32)REGISTER(words, arguments[1]);
	call->value = (__u32)REGISTER(words, arguments[2]);
	call->has_timeout = REGISTER(words, arguments[3]) != 0;
}

static __noinline int copy_call(struct call *call)
{
	__u64 words[REGISTER_WORDS];

	read_registers(words);
	describe_call(call, words);
	return 0;
}

INLINE void read_call(struct call *call)
{
	if (!settings.registers.count)
		*call = (struct call){.number = -1};
	else if (settings.has_register_helper && settings.registers.are_members)
		describe_call(call, saved_registers());
	else
		copy_call(call);
}

INLINE bool has_room(enum urgency urgency)
{
	return settings.takes_samples && bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) <
						 SAMPLE_RING_BYTES / NEEDED * urgency;
}

/* A writer that spins for the lock never sleeps, so no wake-up would tell who had it. */
INLINE __s32 mmap_lock_owner(struct task_struct *task)
{
	struct mm_struct *memory = BPF_CORE_READ(task, mm);

	if (!bpf_core_field_exists(memory->mmap_lock.owner))
		return 0;
	__u64 word = (__u64)BPF_CORE_READ(memory, mmap_lock.owner.counter);
	struct task_struct *owner = (void *)(word & ~RWSEM_OWNER_FLAGS);

	if (!owner)
		return 0;
	return read_tid(owner);
}

/* Each exec opens the file anew, and a fork shares it. */
INLINE __s32 forked_from(struct task_struct *task)
{
	struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);

	if (BPF_CORE_READ(task, mm, exe_file) != BPF_CORE_READ(parent, mm, exe_file))
		return 0;
	return read_tid(parent);
}

static __noinline int take_sample(void *context, struct cpu *cpu, __u32 reason, __s64 weight_ns)
{
	__u32 number = bpf_get_smp_processor_id();
	struct raw_sample *draft = bpf_map_lookup_elem(&drafts, &number);
	struct task_struct *task = current_task();
	__u64 size = __builtin_offsetof(struct raw_sample, stack);

	if (!draft || cpu->is_sampling || !settings.registers.count)
		return 0;
	cpu->is_sampling = true;
	read_registers(draft->registers);
	draft->facts = (struct sample_facts){
		.time_ns = (__s64)bpf_ktime_get_ns(),
		.weight_ns = weight_ns,
		.tid = cpu->frames[0].tid,
		.process = cpu->frames[0].process,
		.mmap_lock_owner = mmap_lock_owner(task),
		.call = (__s32)REGISTER(draft->registers, call),
		.reason = reason,
		.program = (__u32)BPF_CORE_READ(task, self_exec_id),
		.forked_from = forked_from(task),
	};
	bpf_get_stack(context, draft->kernel, sizeof(draft->kernel), 0);
	const char *page = (void *)(REGISTER(draft->registers, sp) & -(__u64)STACK_PAGE_BYTES);

#pragma unroll
	for (int i = 0; i < STACK_PAGES; i++, page += STACK_PAGE_BYTES) {
		if (bpf_probe_read_user(draft->stack[i], STACK_PAGE_BYTES, page) < 0)
			break;
		size += STACK_PAGE_BYTES;
	}
	bpf_ringbuf_output(&samples, draft, size, BPF_RB_NO_WAKEUP);
	cpu->is_sampling = false;
	return 0;
}

INLINE const struct homes *homes_of(__s32 tid)
{
	__u32 index = (__u32)tid % MOST_FOLLOWED;

	return bpf_map_lookup_elem(&homes, &index);
}

INLINE bool is_home(const struct homes *known, __u64 sp)
{
	return known && (known->sp[0] == (__u32)sp || known->sp[1] == (__u32)sp);
}

/* Until its homes are known, any wait may be for work. */
INLINE bool may_be_home(const struct homes *known, __u64 sp)
{
	return !known || !known->sp[0] || is_home(known, sp);
}

INLINE bool stall_deserves_sample(struct cpu *cpu, __s64 length_ns, __s64 now_ns)
{
	const struct bar *least = bpf_map_lookup_elem(&bar, &(__u32){0});

	if (!least || length_ns >= least->whole_ns)
		return has_room(NEEDED);
	/* Where most stalls are of one length, most could be a piece of a worse one. */
	if (length_ns >= least->piece_ns && now_ns - cpu->piece_sampled_ns >= BETWEEN_PIECES_NS) {
		cpu->piece_sampled_ns = now_ns;
		return has_room(NEEDED);
	}
	return length_ns >= settings.sampled_stall_ns && has_room(USEFUL);
}

INLINE bool reads_are_turns(__s32 tid)
{
	const struct homes *known = homes_of(tid);

	return known && known->reads_are_turns;
}

/* poll_sp is 0 for an answer. */
INLINE void note_look(struct followed *thread, __s32 tid, __u64 poll_sp, __s64 now_ns)
{
	thread->looked_ns = now_ns;
	if (poll_sp)
		thread->poll_sp = poll_sp;
	if (poll_sp && !may_be_home(homes_of(tid), poll_sp))
		return;
	thread->turn_ns = now_ns;
}

INLINE void note_sleep(struct followed *thread, __u64 sp, __s64 now_ns)
{
	bool has_worked = now_ns - thread->waking_ns > settings.sampled_wait_ns;

	if (sp != thread->sleep_sp || has_worked) {
		thread->waited_ns = 0;
		thread->covered_ns = 0;
	}
	thread->sleep_sp = sp;
}

INLINE bool owe_sample(struct cpu *cpu, enum sample_reason reason, __s64 weight_ns)
{
	cpu->owed.reason = reason;
	cpu->owed.weight_ns = weight_ns;
	return true;
}

/* The thread is getting this CPU. True if it then owes a sample. */
INLINE bool note_return(struct cpu *cpu, struct followed *thread, __s64 now_ns)
{
	__s64 stalled_ns = thread->left_ns ? thread->left_ns : thread->waking_ns;

	if (thread->leaving == LEAVES_SLEEPING) {
		const struct homes *known = homes_of(cpu->frames[0].tid);

		if (thread->waking_ns > stalled_ns)
			stalled_ns = thread->waking_ns;
		thread->waited_ns += now_ns - thread->left_ns;
		thread->told_ns = now_ns;
		if (may_be_home(known, thread->sleep_sp))
			thread->turn_ns = now_ns;
		__s64 unsampled_ns = thread->waited_ns - thread->covered_ns;

		/* A wait that is made of retries is sampled each time it has doubled. */
		if (unsampled_ns >= thread->covered_ns &&
		    unsampled_ns >= settings.sampled_wait_ns && !is_home(known, thread->sleep_sp) &&
		    has_room(known && known->sp[0] ? NEEDED : USEFUL)) {
			thread->covered_ns = thread->waited_ns;
			return owe_sample(cpu, SAMPLE_WOKEN, unsampled_ns);
		}
	}
	if (!stalled_ns || !stall_deserves_sample(cpu, now_ns - stalled_ns, now_ns))
		return false;
	return owe_sample(cpu, SAMPLE_STALLED, now_ns - stalled_ns);
}

/* Its wake-up is an irq_work, which interrupts this CPU as soon as the switch is over. */
INLINE void ring_bell(void *context)
{
	bpf_perf_event_output(context, &bells, BPF_F_CURRENT_CPU, &(__u32){0}, sizeof(__u32));
}

INLINE int pay_sample(void *context)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || !cpu->owed.weight_ns)
		return 0;
	take_sample(context, cpu, cpu->owed.reason, cpu->owed.weight_ns);
	cpu->owed.weight_ns = 0;
	return 0;
}

/* An interrupt of the followed thread on this CPU is ending. */
static __noinline int sample_interrupted(void *context, struct cpu *cpu)
{
	struct followed *thread = find(cpu->frames[0].tid);
	__s64 now_ns = cpu->interrupted_ns;

	/* On arm64 an irq_work is an IPI like any other. */
	if (cpu->owed.weight_ns && settings.resumes_by_ipi && cpu->frames[1].cause == CAUSE_IPI)
		return pay_sample(context);
	if (!thread || !now_ns)
		return 0;
	__s64 length_ns = (__s64)bpf_ktime_get_ns() - now_ns;
	struct transfers transfers = current_transfers();
	bool is_busy =
		(__u16)(transfers.reads - thread->transfers.reads) > TRANSFERS_OF_A_BACKLOG &&
		(__u16)(transfers.writes - thread->transfers.writes) > TRANSFERS_OF_A_BACKLOG;

	if (!thread->turn_ns || (is_busy && reads_are_turns(cpu->frames[0].tid)))
		thread->turn_ns = now_ns;
	thread->transfers = transfers;
	__s64 age_ns = now_ns - thread->turn_ns;
	__s64 gap_ns = now_ns - thread->sampled_ns;
	bool is_due = gap_ns * GAPS_PER_AGE >= age_ns || gap_ns >= settings.longest_sample_gap_ns;

	if (age_ns >= SAMPLED_TURN_NS && gap_ns >= SAMPLED_TURN_NS && is_due &&
	    has_room(age_ns < OLD_TURN_NS ? NEEDED : SPARE)) {
		thread->sampled_ns = now_ns;
		return take_sample(context, cpu, SAMPLE_RUNNING, gap_ns < age_ns ? gap_ns : age_ns);
	}
	if (stall_deserves_sample(cpu, length_ns, now_ns))
		take_sample(context, cpu, SAMPLE_STALLED, length_ns);
	return 0;
}

/* A holder that slept through the wait has been seen nowhere else. */
INLINE void sample_waker(void *context, struct cpu *cpu, const struct followed *woken, __s32 tid)
{
	__s64 waited_ns = woken->waking_ns - woken->left_ns;

	if (!woken->left_ns || woken->leaving == LEAVES_RUNNABLE)
		return;
	if (woken->leaving == LEAVES_SLEEPING)
		waited_ns += woken->waited_ns;
	if (waited_ns < settings.sampled_wait_ns)
		return;
	/* A pool's dispatcher ends long sleeps all day. */
	if (woken->leaving == LEAVES_SLEEPING && is_home(homes_of(tid), woken->sleep_sp))
		return;
	struct followed *waker = find(cpu->frames[0].tid);

	if (!waker || woken->waking_ns - waker->let_go_ns < SAMPLED_TURN_NS || !has_room(USEFUL))
		return;
	waker->let_go_ns = woken->waking_ns;
	take_sample(context, cpu, SAMPLE_WAKING, waited_ns);
}

/* PREEMPT_RT leaves a bell's irq_work to a thread. The kernel calls this after each switch. */
SEC("fentry/__perf_event_task_sched_in")
int on_resuming(void *context)
{
	return pay_sample(context);
}

SEC("tp_btf/irq_work_entry")
int on_irq_work(void *context)
{
	return pay_sample(context);
}

/* The tracer runs this on a CPU for the sake of the IPI that takes it there. */
SEC("raw_tp/never_attached")
int do_nothing(void)
{
	return 0;
}
