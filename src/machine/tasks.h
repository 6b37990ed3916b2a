/* Processes and threads, as /proc shows them. */
#pragma once

#include "base/cpus.h"

#include <sched.h>

/* The parent of every kernel thread. */
#define KTHREADD 2

struct task {
	pid_t tid, parent;
	char name[64]; /* raw bytes */
	char state;
	int cpu;       /* where it last ran */
	uint64_t born; /* ticks since boot: with tid, it names a task for good */
	int64_t minor_faults, major_faults;
	bool kernel;
	bool user_worker; /* the kernel's, but a thread of a program */
	bool exiting;
	bool movable; /* its affinity can be set */
};

/* A task for good: its number alone may be given to another. */
struct task_id {
	pid_t tid;
	uint64_t born;
};

struct pids {
	pid_t *items;
	size_t count;
};

bool task_parse_stat(const char *text, struct task *task);
/* False if it is gone. */
bool task_read(pid_t tid, struct task *task);
bool task_is_alive(pid_t tid, uint64_t born);
/* Also where only its first thread has ended. */
bool process_is_alive(struct task_id process);
/* task_read for a process, which is false too unless it is alive. */
bool process_read_running(pid_t pid, struct task *task);
/* The present, in the unit of a birth time. */
uint64_t task_ticks_now(void);
/* SCHED_OTHER, SCHED_FIFO and so on, without flags. Negative if it is gone. */
int task_policy(pid_t tid);
bool policy_is_realtime(int policy);
/* The IRQ whose threaded handler it is, or -1. */
int task_served_irq(const struct task *task);
/* Whether it is one of the kernel's that stay on their CPUs. An IRQ's goes with its IRQ. */
bool task_is_bound(const struct task *task);
bool task_is_vhost(const struct task *task);
pid_t task_process(pid_t tid);
/* What gettid tells the task itself, which differs in a container. 0 if it is gone. */
pid_t task_inner_tid(pid_t tid);
/* NULL if it is gone. 0 means the calling thread. */
cpus_t *task_affinity(pid_t tid);
/* The same into a set that is at hand, for passes over every thread. */
bool task_read_affinity(pid_t tid, cpus_t *cpus);
/* With the offline CPUs that it would get back. It is much slower. NULL if it is gone. */
cpus_t *task_whole_affinity(pid_t tid);
/* The memory nodes of its cpuset. NULL if it is gone. */
cpus_t *task_allowed_nodes(pid_t tid);
/* With cpus NULL, the task may use whatever its cpuset allows, now and later. Sets errno. */
int task_set_affinity(pid_t tid, const cpus_t *cpus);

/* Each of these appends to list. */
void pids_parse(const char *text, struct pids *list);
void pids_of_processes(struct pids *list, size_t most); /* lowest numbers first */
void pids_of_threads(pid_t process, struct pids *list);
void pids_of_children(pid_t process, struct pids *list); /* none, on a kernel that lists none */
void pids_of_descendants(pid_t process, struct pids *list);
void processes_of_threads(const struct pids *tids, struct pids *list); /* each once */
void pids_free(struct pids *list);
#define auto_pids CLEANUP(pids_free)

struct task_on_cpus {
	struct task task;
	pid_t process;
};

/* The threads that use some CPUs of this machine, other than our own. */
struct tasks_on_cpus {
	struct task_on_cpus *items;
	size_t count;
};

/* Programs' threads that may run nowhere else. */
void tasks_confined_to(const cpus_t *cpus, struct tasks_on_cpus *tasks);
/* Threads, the kernel's too, that run or wait to run on one of them. */
void tasks_runnable_on(const cpus_t *cpus, struct tasks_on_cpus *tasks);
void tasks_on_cpus_free(struct tasks_on_cpus *tasks);
#define auto_tasks_on_cpus CLEANUP(tasks_on_cpus_free)
