/*
 * The kernel's side of the BPF tracer: a filter. It passes on what happens to followed threads, and
 * who owns a CPU while one of them runs on it or waits for it. It adds nothing up.
 */
#include "trace/bpf/looks.h"
#include "trace/bpf/sampler.h"
#include "trace/bpf/state.h"

#define DEEPEST_CGROUP 10
#define EVENTS_A_COUNT 16
#define MOST_CALLED_CPUS 1024
/* An IPI that seems to have taken longer than this is not the one that was seen to be sent. */
#define LONGEST_TRANSIT_NS 50000

/* The kernel lets only such programs read its structures. */
char licence[] SEC("license") = "Dual MIT/GPL";

INLINE __u32 cpu_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return task->thread_info.cpu;
	return ((struct task_struct___old *)task)->cpu;
}

INLINE long state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((struct task_struct___old *)task)->state;
}

INLINE enum leaving leaving_of(struct task_struct *task, bool preempted)
{
	long state = state_of(task);

	if (preempted || !state)
		return LEAVES_RUNNABLE;
	if (state & TASK_RTLOCK_WAIT)
		return LEAVES_BLOCKED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return LEAVES_BLOCKED;
	return LEAVES_SLEEPING;
}

INLINE void describe_task(struct cpu_owner *owner, struct task_struct *task, __s32 tid,
			  bool is_followed)
{
	owner->kind = task->pid ? CAUSE_TASK : CAUSE_OUTSIDE;
	owner->is_followed = is_followed;
	owner->is_realtime = task->prio < FIRST_ORDINARY_PRIORITY;
	owner->tid = tid;
	owner->detail = 0;
	owner->process = settings.pid_namespace ? tid_of(task->group_leader) : task->tgid;
	owner->priority = task->prio;
	__builtin_memcpy(owner->task_name, task->comm, TASK_NAME_BYTES);
}

static __noinline int describe_current(struct cpu *cpu)
{
	struct cpu_owner *owner = &cpu->frames[0];
	struct task_struct *task = current_task();
	__u32 pid = (__u32)bpf_get_current_pid_tgid();

	cpu->task = 1 + pid;
	owner->kind = pid ? CAUSE_TASK : CAUSE_OUTSIDE;
	owner->tid = current_tid();
	owner->detail = 0;
	owner->process = current_process();
	owner->priority = BPF_CORE_READ(task, prio);
	bpf_get_current_comm(owner->task_name, TASK_NAME_BYTES);
	return 0;
}

/* It has been running since before we began, or the kernel kept a switch from us. */
INLINE bool task_is_new(const struct cpu *cpu)
{
	return cpu->task != 1 + (__u32)bpf_get_current_pid_tgid();
}

/* It may also have been running since before it was followed. */
INLINE void refresh_task(struct cpu *cpu)
{
	if (task_is_new(cpu))
		describe_current(cpu);
	cpu->frames[0].is_followed = find(cpu->frames[0].tid) != NULL;
}

/* A queue counts every throttled group above it, so the topmost that counts one is itself out. */
INLINE __u64 throttling_cgroup(struct task_struct *task)
{
	struct sched_entity *entity = task->se.parent;
	struct cfs_rq *queue = task->se.cfs_rq;

	if (!bpf_core_field_exists(queue->throttle_count) || !queue->throttle_count)
		return 0;
	if (task->prio < FIRST_ORDINARY_PRIORITY)
		return 0;
	for (int level = 0; level < DEEPEST_CGROUP; level++) {
		if (!entity || !entity->cfs_rq->throttle_count)
			break;
		queue = entity->cfs_rq;
		entity = entity->parent;
	}
	totals.has_throttled = true;
	return queue->tg->css.cgroup->kn->id;
}

/* No tracepoint marks the end of throttling, but the period's timer says when it last ran. */
INLINE __s64 last_refill(struct task_struct *task)
{
	struct sched_entity *entity = task->se.parent;
	struct cfs_rq *queue = task->se.cfs_rq;

	if (!bpf_core_field_exists(queue->runtime_enabled) || !totals.has_throttled)
		return 0;
	for (int level = 0; level < DEEPEST_CGROUP; level++) {
		if (queue->runtime_enabled)
			return queue->tg->cfs_bandwidth.period_timer._softexpires -
			       queue->tg->cfs_bandwidth.period;
		if (!entity)
			break;
		queue = entity->cfs_rq;
		entity = entity->parent;
	}
	return 0;
}

INLINE __s32 followed_on(const struct cpu *cpu)
{
	return cpu->frames[0].is_followed ? cpu->frames[0].tid : 0;
}

INLINE int tell_owner(struct cpu *cpu)
{
	cpu->is_told = followed_on(cpu) || cpu->waiting > 0;
	if (!cpu->is_told)
		return 0;
	/* Before the record takes the time, as this is still part of the interrupt. */
	struct transfers transfers =
		followed_on(cpu) && !cpu->depth ? current_transfers() : (struct transfers){0};
	struct traced *record = begin(TRACED_OWNER, UP_TO(other), followed_on(cpu));

	if (!record)
		return 0;
	record->owner = *top_of(cpu);
	record->transfers = transfers;
	if (cpu->depth != 1 || cpu->interrupted_ns)
		return submit(record);
	cpu->interrupted_ns = record->time_ns;
	if (record->owner.cause == CAUSE_IPI &&
	    (__u64)(record->time_ns - cpu->sent_ns) < LONGEST_TRANSIT_NS)
		record->transit_ns = (__u32)(record->time_ns - cpu->sent_ns);
	return submit(record);
}

INLINE void dequeue(struct followed *thread)
{
	struct cpu *cpu = thread->queue ? cpu_at(thread->queue - 1) : NULL;

	if (cpu)
		__sync_fetch_and_add(&cpu->waiting, -1);
	thread->queue = 0;
}

INLINE struct cpu *enqueue(struct followed *thread, __u32 number)
{
	struct cpu *cpu = cpu_at(number);

	dequeue(thread);
	if (cpu) {
		__sync_fetch_and_add(&cpu->waiting, 1);
		thread->queue = number + 1;
	}
	return cpu;
}

/* NULL unless the thread is followed. */
INLINE struct followed *requeue(__s32 tid, bool waits_here)
{
	struct followed *thread = tid ? find(tid) : NULL;

	if (!thread)
		return NULL;
	if (waits_here)
		enqueue(thread, bpf_get_smp_processor_id());
	else
		dequeue(thread);
	return thread;
}

INLINE __u64 progress_of(struct task_struct *task, const struct followed *thread)
{
	if (!bpf_core_field_exists(task->ioac.syscw))
		return 0;
	return 1 + task->ioac.syscr + task->ioac.syscw + task->min_flt + task->maj_flt +
	       thread->forks;
}

INLINE struct traced *begin_switch(__u64 *arguments, enum leaving leaving, struct followed *going,
				   __s32 tid)
{
	struct traced *record;

	if (!going || leaving == LEAVES_RUNNABLE)
		return begin(TRACED_SWITCH, UP_TO(call), tid);
	if (leaving == LEAVES_SLEEPING) {
		record = begin(TRACED_SWITCH, UP_TO(call) + sizeof(record->call), tid);
		if (!record)
			return NULL;
		record->transfers = transfers_of((void *)arguments[1]);
		read_call(&record->call);
		/* Its registers are still those of the call that the signal broke into. */
		if (state_of((void *)arguments[1]) & TASK_STOPPED)
			record->call = (struct call){.sp = STOPPED_SP, .number = -1};
		note_sleep(going, record->call.sp, record->time_ns);
		return record;
	}
	record = begin(TRACED_SWITCH, sizeof(*record), tid);
	if (!record)
		return NULL;
	bpf_get_stack(arguments, record->stack, sizeof(record->stack), 0);
	record->progress = progress_of((void *)arguments[1], going);
	return record;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1];
	struct task_struct *next = (void *)arguments[2];
	__s32 previous_tid = tid_of(previous);
	__s32 next_tid = tid_of(next);
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->depth = 0;
	cpu->in_bare_timer = false;
	cpu->was_called_on = false;
	cpu->owed.weight_ns = 0;
	cpu->task = 1 + (__u32)next->pid;
	describe_task(&cpu->frames[0], next, next_tid, false);
	/* Most switches end here. */
	if (cpu->waiting <= 0 && !may_be_followed(previous_tid) && !may_be_followed(next_tid))
		return 0;
	enum leaving leaving = leaving_of(previous, (__u8)arguments[0]);
	struct followed *going = requeue(previous_tid, leaving == LEAVES_RUNNABLE);
	struct followed *coming = requeue(next_tid, false);

	if (coming)
		cpu->frames[0].is_followed = true;
	if (!going) {
		previous_tid = 0;
		/* Or clang would join the two pointers with an OR, which the verifier forbids. */
		asm volatile("" : "+r"(coming));
		if (!coming && cpu->waiting <= 0)
			return 0;
	}
	struct traced *record = begin_switch(arguments, leaving, going, previous_tid);

	if (!record)
		return 0;
	record->state = (__u8)leaving;
	record->owner = cpu->frames[0];
	describe_task(&record->other, previous, tid_of(previous), previous_tid != 0);
	record->throttled_by = throttling_cgroup(previous);
	record->moment_ns = coming ? last_refill(next) : 0;
	if (going) {
		going->leaving = (__u8)leaving;
		going->left_ns = record->time_ns;
	}
	if (coming && note_return(cpu, coming, record->time_ns) && settings.resumes_by_irq_work)
		ring_bell(arguments);
	return submit(record);
}

/* This runs in the waker, and may race with the switch that puts the thread to sleep. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	__s32 tid = tid_of((void *)arguments[0]);
	struct followed *thread = find(tid);
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	if (!thread && !cpu->depth && followed_on(cpu) && !reads_are_turns(followed_on(cpu)))
		return tell_look(TRACED_ANSWER, followed_on(cpu));
	if (!thread)
		return 0;
	if (task_is_new(cpu))
		refresh_task(cpu);
	thread->waking_ns = (__s64)bpf_ktime_get_ns();
	thread->waker = *top_of(cpu);
	thread->is_waking = true;
	if (!cpu->depth && followed_on(cpu) && followed_on(cpu) != tid)
		sample_waker(arguments, cpu, thread, tid);
	return 0;
}

/* An interrupt that only delivers a wake-up from another CPU is not what held it up. */
INLINE struct cpu_owner *obstacle_on(struct cpu *cpu)
{
	struct cpu_owner *top = top_of(cpu);

	if (top->cause == CAUSE_IPI)
		return &cpu->frames[0];
	return top;
}

INLINE int tell_wake(struct task_struct *task)
{
	__s32 tid = tid_of(task);
	struct followed *thread = find(tid);

	if (!thread)
		return 0;
	__u32 number = cpu_of(task);
	struct cpu *cpu = cpu_at(number);

	/* Or the last wake-up's beginning would turn a whole sleep into a stall. */
	if (!thread->is_waking) {
		thread->waking_ns = (__s64)bpf_ktime_get_ns();
		thread->waker.kind = CAUSE_UNKNOWN;
	}
	thread->is_waking = false;
	/* It was woken before it got to sleep. */
	if (!cpu || cpu->frames[0].tid == tid)
		return 0;
	enqueue(thread, number);
	struct traced *record = begin(TRACED_WAKE, UP_TO(stack), tid);

	if (!record)
		return 0;
	record->cpu = (__u16)number;
	record->state = task->prio < FIRST_ORDINARY_PRIORITY;
	record->owner = *obstacle_on(cpu);
	record->other = thread->waker;
	record->throttled_by = throttling_cgroup(task);
	record->moment_ns = thread->waking_ns;
	return submit(record);
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	return tell_wake((void *)arguments[0]);
}

SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64 *arguments)
{
	return tell_wake((void *)arguments[0]);
}

SEC("tp_btf/sched_migrate_task")
int on_migration(__u64 *arguments)
{
	__s32 tid = tid_of((void *)arguments[0]);
	struct followed *thread = find(tid);

	if (!thread || !thread->queue)
		return 0;
	struct cpu *cpu = enqueue(thread, (__u32)arguments[1]);

	if (!cpu)
		return 0;
	struct traced *record = begin(TRACED_MOVE, UP_TO(other), tid);

	if (!record)
		return 0;
	record->cpu = (__u16)arguments[1];
	record->owner = *obstacle_on(cpu);
	return submit(record);
}

INLINE int tell_birth(struct task_struct *task)
{
	const struct followed fresh = {0};
	__s32 tid = tid_of(task);
	__u8 *hint = hint_for(tid);

	if (hint)
		*hint = *hint ? HINT_LASTING : HINT_ONE;
	if (bpf_map_update_elem(&threads, &tid, &fresh, BPF_ANY) < 0) {
		__sync_fetch_and_add(&totals.unfollowed, 1);
		return 0;
	}
	struct traced *record = begin(TRACED_BIRTH, UP_TO(other), tid);

	if (!record)
		return 0;
	describe_task(&record->owner, task, tid, true);
	return submit(record);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct followed *parent = find(tid_of((void *)arguments[0]));

	if (!parent)
		return 0;
	parent->forks++;
	return tell_birth((void *)arguments[1]);
}

SEC("tp_btf/task_rename")
int on_rename(__u64 *arguments)
{
	__s32 tid = tid_of((void *)arguments[0]);
	const char *name = (void *)arguments[1];
	struct cpu *cpu = this_cpu();

	if (cpu && cpu->frames[0].tid == tid) {
		bpf_probe_read_kernel_str(cpu->frames[0].name, TASK_NAME_BYTES, name);
		tell_owner(cpu);
	}
	if (!find(tid))
		return 0;
	struct traced *record = begin(TRACED_RENAME, UP_TO(other), tid);

	if (!record)
		return 0;
	bpf_probe_read_kernel_str(record->owner.name, TASK_NAME_BYTES, name);
	return submit(record);
}

INLINE int tell_end(struct task_struct *task, __s32 tid)
{
	struct followed *thread = find(tid);
	struct cpu *cpu = this_cpu();

	if (!thread || !cpu)
		return 0;
	dequeue(thread);
	cpu->frames[0].is_followed = false;
	bpf_map_delete_elem(&threads, &tid);
	__u8 *hint = hint_for(tid);

	if (hint && *hint == HINT_ONE)
		*hint = HINT_NONE;
	struct traced *record = begin(TRACED_EXIT, sizeof(*record), tid);

	if (!record)
		return 0;
	record->owner = cpu->frames[0];
	record->totals.migrations = (__s64)task->se.nr_migrations;
	record->totals.voluntary = (__s64)task->nvcsw;
	record->totals.involuntary = (__s64)task->nivcsw;
	record->totals.minor_faults = (__s64)task->min_flt;
	record->totals.major_faults = (__s64)task->maj_flt;
	return submit(record);
}

SEC("tp_btf/sched_process_exit")
int on_end(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	return tell_end(task, tid_of(task));
}

/* A thread that calls exec takes the number of its process. In a namespace a scan finds that. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	__s32 old_tid = (__s32)arguments[1];
	struct cpu *cpu = this_cpu();

	if (!cpu || old_tid == task->pid)
		return 0;
	describe_task(&cpu->frames[0], task, tid_of(task), false);
	if (settings.pid_namespace || !find(old_tid))
		return 0;
	tell_end(task, old_tid);
	return tell_birth(task);
}

/* Older verifiers refuse an argument that points at a function, or at more than its type says. */
INLINE __u64 as_number(const __u64 *arguments, int place)
{
	__u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), arguments + place);
	return number;
}

/* A race may lose a count, which is cheaper than a lock. */
INLINE void count_in_vain(struct cpu *cpu, enum tracer_extra extra)
{
	if (++cpu->in_vain[extra] % EVENTS_A_COUNT == 0)
		totals.in_vain[extra] += EVENTS_A_COUNT;
}

/* The CPU that takes an IPI cannot tell whose it is. */
static __noinline int note_sender(__u32 number, __u64 function)
{
	struct cpu *target = cpu_at(number);
	struct cpu *cpu = this_cpu();

	if (!target || !cpu)
		return 0;
	if (!followed_on(target)) {
		count_in_vain(cpu, EXTRA_SENDERS);
		return 0;
	}
	refresh_task(cpu);
	struct sending *sending = function ? &target->call : &target->reschedule;

	sending->sender = cpu->frames[0];
	sending->sender.detail = function;
	if (cpu->depth) /* the task only happened to be there */
		sending->sender.tid = 0;
	cpu->send.function = function;
	cpu->send.began_ns = (__s64)bpf_ktime_get_ns();
	/*
	 * Under a hypervisor a send is a way out and a way back in, and the IPI leaves in between.
	 * Less than half makes up for the target's way back to its task, which nothing marks.
	 */
	sending->sent_ns = cpu->send.began_ns + cpu->send.usual_ns * 9 / 20;
	return 0;
}

/* Before Linux 6.5, which has the tracepoints below. TLB shootdowns go through here. */
SEC("fentry/smp_call_function_many_cond")
int on_calling_many(__u64 *arguments)
{
	__u32 own = bpf_get_smp_processor_id();
	const __u64 *mask = (void *)as_number(arguments, 0);
	__u64 function = as_number(arguments, 1);
	__u64 word = 0;

	for (__u32 number = 0; number < settings.cpu_count && number < MOST_CALLED_CPUS; number++) {
		if (number % 64 == 0)
			bpf_probe_read_kernel(&word, sizeof(word), mask + number / 64);
		if (number != own && word >> number % 64 & 1)
			note_sender(number, function);
	}
	return 0;
}

SEC("tp_btf/csd_queue_cpu")
int on_queued_call(__u64 *arguments)
{
	return note_sender((__u32)arguments[0], as_number(arguments, 2));
}

/* Whoever calls on all CPUs runs the function itself as soon as it has sent the IPIs. */
SEC("tp_btf/csd_function_entry")
int on_called(__u64 *arguments)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || !cpu->send.function)
		return 0;
	__u64 took_ns = bpf_ktime_get_ns() - (__u64)cpu->send.began_ns;

	if (cpu->send.function == as_number(arguments, 0) && took_ns < LONGEST_TRANSIT_NS)
		cpu->send.usual_ns = (3 * cpu->send.usual_ns + (__u32)took_ns) / 4;
	cpu->send.function = 0;
	return 0;
}

SEC("tp_btf/ipi_send_cpu")
int on_sent_ipi(__u64 *arguments)
{
	bool is_reschedule = !as_number(arguments, 2);

	return is_reschedule ? note_sender((__u32)arguments[0], 0) : 0;
}

INLINE int enter(enum cause cause, enum interrupt interrupt, __u64 detail, const char *handler)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || cpu->depth >= DEEPEST_FRAME)
		return 0;
	if (!cpu->depth) {
		refresh_task(cpu);
		cpu->interrupted_ns = 0;
		/* A task may change its own priority, with no switch. */
		if (cpu->waiting > 0) {
			struct task_struct *task = current_task();

			cpu->frames[0].priority = BPF_CORE_READ(task, prio);
		}
	}
	cpu->depth++;
	struct cpu_owner *frame = top_of(cpu);

	frame->tid = 0;
	frame->detail = detail;
	if (cause == CAUSE_IPI) {
		struct sending *sending =
			interrupt == INTERRUPT_reschedule ? &cpu->reschedule : &cpu->call;

		*frame = sending->sender;
		cpu->sent_ns = sending->sent_ns;
		sending->sender.tid = 0;
		sending->sender.detail = 0;
		sending->sent_ns = 0;
	}
	frame->kind = (__u16)(cause | interrupt << 8);
	if (cause == CAUSE_IRQ || (cause == CAUSE_IPI && interrupt != INTERRUPT_reschedule))
		cpu->was_called_on = true;
	if (cause == CAUSE_IRQ && interrupt == INTERRUPT_NONE)
		bpf_probe_read_kernel_str(frame->name, sizeof(frame->name), handler);
	return tell_owner(cpu);
}

INLINE int leave(void *context)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || !cpu->depth)
		return 0;
	bool is_news = cpu->is_told || obstacle_on(cpu) == top_of(cpu);

	if (cpu->depth == 1 && followed_on(cpu))
		sample_interrupted(context, cpu);
	cpu->depth--;
	if (!is_news)
		return 0;
	return tell_owner(cpu);
}

/* Exits come first here, as they are attached in this order: no entry is seen without its exit. */
#define ON_INTERRUPT(tracepoint, cause, interrupt, handler)                                        \
	SEC("tp_btf/" #tracepoint "_exit") int on_##tracepoint##_exit(void *context)               \
	{                                                                                          \
		return leave(context);                                                             \
	}                                                                                          \
	SEC("tp_btf/" #tracepoint "_entry")                                                        \
	int on_##tracepoint##_entry(__u64 *arguments __attribute__((unused)))                      \
	{                                                                                          \
		return enter(cause, interrupt, 0, handler);                                        \
	}

ON_INTERRUPT(irq_handler, CAUSE_IRQ, INTERRUPT_NONE, ((struct irqaction *)arguments[1])->name)
#define INTERRUPT(cause, name, system, tracepoint)                                                 \
	ON_INTERRUPT(tracepoint, CAUSE_##cause, INTERRUPT_##tracepoint, NULL)
#include "result/cause_table.h"
/* arm64 has one pair for every kind. */
ON_INTERRUPT(ipi, CAUSE_IPI, INTERRUPT_call_function, NULL)

SEC("tp_btf/softirq_exit")
int on_softirq_exit(void *context)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || top_of(cpu)->cause != CAUSE_SOFTIRQ)
		return 0;
	return leave(context);
}

SEC("tp_btf/softirq_entry")
int on_softirq_entry(__u64 *arguments)
{
	__u32 number = arguments[0] & 31;
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	/* Delivering a packet that the task has just sent is part of its own system call. */
	if (number == NET_RX_SOFTIRQ || number == NET_TX_SOFTIRQ) {
		if (!cpu->was_called_on) {
			if (followed_on(cpu))
				count_in_vain(cpu, EXTRA_SOFTIRQS);
			return 0;
		}
		cpu->was_called_on = number == NET_TX_SOFTIRQ; /* NET_RX comes next */
	}
	return enter(CAUSE_SOFTIRQ, INTERRUPT_NONE, number, NULL);
}

SEC("tp_btf/hrtimer_expire_exit")
int on_timer_exit(void *context)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || !cpu->in_bare_timer)
		return 0;
	cpu->in_bare_timer = false;
	return leave(context);
}

SEC("tp_btf/hrtimer_expire_entry")
int on_timer(__u64 *arguments)
{
	struct hrtimer *timer = (void *)arguments[0];
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	/* Hyper-V's timer interrupt has no tracepoint, so the timers that it runs stand for it. */
	if (!cpu->depth) {
		cpu->in_bare_timer = true;
		return enter(CAUSE_TIMER, INTERRUPT_local_timer, (__u64)timer->function, NULL);
	}
	struct cpu_owner *frame = top_of(cpu);

	/* On arm64 the timer's interrupt is an ordinary one. */
	if (frame->cause != CAUSE_TIMER && frame->cause != CAUSE_IRQ)
		return 0;
	frame->kind = CAUSE_TIMER | INTERRUPT_local_timer << 8;
	frame->detail = (__u64)timer->function;
	return tell_owner(cpu);
}

SEC("tp_btf/workqueue_execute_start")
int on_work(__u64 *arguments)
{
	struct work_struct *work = (void *)arguments[0];
	struct cpu *cpu = this_cpu();

	if (!cpu || cpu->depth)
		return 0;
	cpu->frames[0].detail = (__u64)work->func;
	return tell_owner(cpu);
}

/* From Linux 6.3. /proc counts what write sends, but not what send does. */
SEC("tp_btf/sock_send_length")
int on_send(__u64 *arguments)
{
	struct sends *sum = bpf_map_lookup_elem(&sends, &(__u32){0});
	__s32 bytes = (__s32)arguments[1];

	if (!sum || bytes <= 0 || !find(current_tid()))
		return 0;
	sum->calls++;
	sum->bytes += (__u64)bytes;
	return 0;
}

INLINE int tell_memory_event(enum memory_event event)
{
	__s32 tid = current_tid();

	if (!find(tid))
		return 0;
	struct traced *record = begin(TRACED_MEMORY, UP_TO(owner), tid);

	if (!record)
		return 0;
	record->state = (__u8)event;
	return submit(record);
}

#define ON_MEMORY_EVENT(section, name, event)                                                      \
	SEC(section) int on_##name(void)                                                           \
	{                                                                                          \
		return tell_memory_event(event);                                                   \
	}
#define ON_MEMORY_TRACEPOINT(tracepoint, event)                                                    \
	ON_MEMORY_EVENT("tp_btf/" #tracepoint, tracepoint, event)

ON_MEMORY_TRACEPOINT(signal_deliver, MEMORY_SIGNAL)
ON_MEMORY_TRACEPOINT(mm_vmscan_direct_reclaim_end, MEMORY_SEARCH_ENDS)
ON_MEMORY_TRACEPOINT(mm_vmscan_direct_reclaim_begin, MEMORY_RECLAIM)
ON_MEMORY_TRACEPOINT(mm_vmscan_memcg_reclaim_end, MEMORY_SEARCH_ENDS)
ON_MEMORY_TRACEPOINT(mm_vmscan_memcg_reclaim_begin, MEMORY_RECLAIM)
ON_MEMORY_TRACEPOINT(mm_compaction_end, MEMORY_SEARCH_ENDS)
ON_MEMORY_TRACEPOINT(mm_compaction_begin, MEMORY_COMPACTION)
/* No tracepoint marks the end of a page fault, but these software counters do. */
ON_MEMORY_EVENT("perf_event", minor_fault, MEMORY_MINOR_FAULT_ENDS)
ON_MEMORY_EVENT("perf_event", major_fault, MEMORY_MAJOR_FAULT_ENDS)
ON_MEMORY_EVENT("perf_event", fault, MEMORY_FAULT)
