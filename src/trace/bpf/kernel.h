/* The members of the kernel's structures that we read. libbpf finds their true places by name. */
#pragma once

#include <linux/types.h>

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define RWSEM_OWNER_FLAGS 7UL
/* On x86-64 and arm64, without KASAN. */
#define KERNEL_STACK_BYTES 16384
#define FIRST_ORDINARY_PRIORITY 100
#define NET_TX_SOFTIRQ 2
#define NET_RX_SOFTIRQ 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct hrtimer {
	__s64 _softexpires;
	void *function;
};

struct cfs_bandwidth {
	__s64 period;
	struct hrtimer period_timer;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
	struct task_group *tg;
	int runtime_enabled;
	int throttle_count;
};

struct sched_entity {
	__u64 nr_migrations;
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
};

struct ns_common {
	unsigned inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct thread_info {
	__u32 cpu;
};

struct task_io_accounting {
	__u64 syscr, syscw;
};

struct pt_regs {
	unsigned long sp;
};

struct rw_semaphore {
	struct {
		__s64 counter;
	} owner;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	struct file *exe_file;
};

struct task_struct {
	void *stack;
	struct mm_struct *mm;
	__u64 self_exec_id;
	struct task_io_accounting ioac;
	struct thread_info thread_info;
	unsigned __state;
	int prio;
	int pid, tgid;
	struct sched_entity se;
	struct pid *thread_pid;
	struct task_struct *group_leader, *real_parent;
	unsigned long nvcsw, nivcsw, min_flt, maj_flt;
	char comm[16];
};

/* Before Linux 5.16. */
struct task_struct___old {
	long state;
	unsigned cpu;
};

struct irqaction {
	const char *name;
};

struct work_struct {
	void *func;
};

#pragma clang attribute pop
