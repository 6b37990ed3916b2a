/*
 * The one table of causes: what can take a thread's time, how both tracers know it, and what is
 * said of it. It lies here, and not with the tracers, as verdicts and renderers go by it too.
 *
 * Each user defines the macro for the rows that it wants, and includes this file. So there is no
 * include guard. result/causes.h says what the members of a row mean.
 */
#ifndef CAUSE
#define CAUSE(id, ...)
#endif
#ifndef TOPIC
#define TOPIC(id, ...)
#endif
#ifndef INTERRUPT
#define INTERRUPT(cause, name, system, tracepoint)
#endif
#ifndef WAIT
#define WAIT(cause, name, ...)
#endif
#ifndef LOCK
#define LOCK(name, ...)
#endif

/* clang-format off */

/* The first is what all zeros mean. */
CAUSE(UNKNOWN, "unknown", .topic = TOPIC_UNKNOWN,
      .cpu_remedy = "Events were lost. Try again with a higher --threshold, and with no other "
		    "tracer running.")

CAUSE(OUTSIDE, "outside", .topic = TOPIC_OUTSIDE,
      .cpu_remedy = "The kernel saw nothing: look at the hypervisor (dedicated vCPUs), firmware "
		    "(SMIs), idle states and the SMT sibling.")

CAUSE(TASK, "task", .topic = TOPIC_NEIGHBOURS,
      .internal_topic = TOPIC_OWN_THREADS,
      /* These belong to a CPU, and stay when it is isolated. */
      .except = {TOPIC_KERNEL, {"kworker/[0-9]*", "migration/[0-9]*", "ktimers/[0-9]*",
				"rcuc/[0-9]*", "irq_work/[0-9]*"}},
      .cpu_remedy = "Keep other tasks off the CPU: 'quietcore doctor' shows how to reserve it, "
		    "and 'quietcore status' who shares a partition.",
      .words = "its CPU went to",
      .is_task = true)

CAUSE(IRQ, "irq", .topic = TOPIC_NEIGHBOURS, .is_interrupt = true,
      .cpu_remedy = "'quietcore doctor' says how to move it, or that the kernel manages it.")

CAUSE(SOFTIRQ, "softirq", .topic = TOPIC_NEIGHBOURS, .is_interrupt = true,
      .except = {TOPIC_KERNEL, {"TIMER", "SCHED", "HRTIMER", "RCU"}},
      .cpu_remedy = "Move the interrupt that raises it; for RCU, TIMER and SCHED, boot with the "
		    "line that 'quietcore doctor' gives.")

CAUSE(TIMER, "timer", .topic = TOPIC_KERNEL, .is_interrupt = true,
      .cpu_remedy = "'quietcore doctor' says why the tick runs, and how to stop it and the "
		    "watchdog's timer.")

CAUSE(IPI, "ipi", .topic = TOPIC_KERNEL, .is_interrupt = true,
      .internal_topic = TOPIC_OWN_IPIS,
      .cpu_remedy = "Another CPU asked for this. Avoid munmap and mprotect in the worker's "
		    "process, and tools that read per-CPU state.")

CAUSE(THROTTLED, "throttled", .topic = TOPIC_QUOTA,
      .except = {TOPIC_REALTIME, {REALTIME_LIMIT}})

CAUSE(FAULT, "fault", .topic = TOPIC_MEMORY)

CAUSE(IO, "io", .topic = TOPIC_IO)

CAUSE(WAIT, "wait", .topic = TOPIC_WAITING,
      .internal_topic = TOPIC_LOCK,
      .words = "it slept until woken by",
      .internal_words = "it waited for thread")

CAUSE(OWN, "own", .topic = TOPIC_OWN_CODE)

CAUSE(SYSCALL, "syscall", .topic = TOPIC_OWN_CALLS,
      .words = "its own system call")

CAUSE(LOCK, "lock", .topic = TOPIC_KERNEL_LOCK,
      .words = "it waited for the kernel's lock")

/*
 * Interrupts that have the tracepoints TRACEPOINT_entry and TRACEPOINT_exit. Both tracers charge the
 * time between the two to this cause and name, and do without a pair that the kernel lacks.
 */
INTERRUPT(TIMER, "local timer", irq_vectors, local_timer)
INTERRUPT(IPI, "reschedule", irq_vectors, reschedule)
INTERRUPT(IPI, "function call", irq_vectors, call_function)
INTERRUPT(IPI, "function call", irq_vectors, call_function_single)

/* Uninterruptible waits. The first row with a function anywhere on the kernel stack wins. */
WAIT(FAULT, "compaction", "try_to_compact_pages", "compact_zone*")
WAIT(FAULT, "reclaim", "*try_to_free_*pages", "*mem_cgroup_handle_over_high")
WAIT(IO, "dirty page limit", "balance_dirty_pages*")
WAIT(FAULT, "major", "filemap_fault", "do_swap_page", "shmem_swapin*")
WAIT(IO, "fsync", "*fsync*", "*fdatasync", "*_sync_file*", "*sys_msync", "*sys_sync*")
WAIT(IO, "file system journal", "jbd2_*", "wait_transaction_*", "xlog_*")
WAIT(LOCK, "kernel lock", "rwsem_down_*", "__mutex_lock*", "*rt_mutex_slowlock*", "*rwbase_*_lock",
     "*rtlock*")
WAIT(FAULT, "minor", "handle_mm_fault")
WAIT(IO, "read", "vfs_read*", "do_readv", "*sys_pread*", "filemap_read")
WAIT(IO, "write", "vfs_write*", "do_writev", "*sys_pwrite*")
WAIT(IO, "vfork", "kernel_clone")

/* Kernel locks, by the functions that ask for them. Any other goes by that function's name. */
LOCK("mmap_lock", "vm_mmap_pgoff", "__vm_munmap", "do_mprotect_pkey", "*madvise*", "*_mremap", "*sys_brk")
LOCK("mmap_lock", "*do_user_addr_fault", "*_page_fault", "lock_mm_and_find_vma", "*mmap*_lock*")
LOCK("mmap_lock", "__mm_populate", "do_mlock", "*sys_munlock*", "*sys_mlockall", "*sys_mincore")

/* explain adds causes up by topic, and gives one piece of advice for each. */
TOPIC(NEIGHBOURS, "neighbours", "other tasks and interrupts on its CPUs",
      .remedy = "Try it on CPUs of its own.",
      .isolation_helps = true)

TOPIC(OWN_THREADS, "own-threads", "its own threads competing for a CPU",
      .remedy = "Run fewer threads, give it more CPUs, or isolate only the urgent threads.")

TOPIC(QUOTA, "quota", "its CPU quota",
      .remedy = "Raise or remove the quota: CPUQuota= in a unit, --cpus for a container, or "
		"cpu.max.")

TOPIC(REALTIME, "real-time", "the kernel's limit on real-time tasks",
      .remedy = "Let the thread sleep now and then, or lift the limit: "
		"kernel.sched_rt_runtime_us, and from Linux 6.12 the fair server.")

TOPIC(MEMORY, "memory", "page faults and the search for memory",
      .remedy = "Touch and lock its memory at the start (mlockall), and leave room under its "
		"memory limit.")

TOPIC(IO, "io", "the disk or another uninterruptible wait",
      .remedy = "Move that work to another thread, or onto a faster disk.")

TOPIC(LOCK, "lock", "waiting for its own threads, as on a lock",
      .remedy = "Shorten what that thread does while it holds the lock or owes the answer.")

TOPIC(WAITING, "waiting", "sleeping until a timer or another program woke it",
      .remedy = "Look at what it was waiting for, or at who stopped it.")

TOPIC(OWN_CODE, "own-code", "its own code",
      .remedy = "Make that work shorter, cut it into pieces, or move it to another thread.")

TOPIC(OWN_CALLS, "own-calls", "its own system calls",
      .remedy = "Make that call less often or on less data, or move it to another thread.")

TOPIC(KERNEL_LOCK, "kernel-lock", "waiting for a lock in the kernel",
      .remedy = "Shorten what its holder does. For mmap_lock, map, unmap and populate memory in "
		"smaller pieces.")

TOPIC(OWN_IPIS, "own-ipis", "interrupts that its own threads sent",
      .remedy = "A TLB shootdown follows each munmap, mprotect and madvise. Have the sender keep its "
		"memory, or do that work in another process.")

TOPIC(CLIENTS, "clients", "its own clients on this machine",
      .remedy = "Run them on other CPUs, or on another machine.")

TOPIC(OBSERVER, "observer", "quietcore explain itself",
      .remedy = "Nothing: it ends with the watch.")

TOPIC(KERNEL, "kernel", "the kernel's own work on each CPU",
      .remedy = "See 'quietcore doctor' for the tunes and boot arguments that thin it out.")

TOPIC(OUTSIDE, "outside", "idle CPUs that were slow to wake",
      .remedy = "Keep its CPUs out of deep idle states, or poll. In a virtual machine, ask for "
		"dedicated CPUs.")

TOPIC(UNKNOWN, "unknown", "something that is not on record",
      .remedy = "Watch again, for a shorter time or with fewer threads.")

/* clang-format on */

#undef CAUSE
#undef TOPIC
#undef INTERRUPT
#undef WAIT
#undef LOCK
