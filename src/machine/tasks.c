#include "machine/tasks.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/text.h"
#include "base/units.h"

#include <sys/syscall.h>

/* Eight times what Linux can be built for. */
#define MASK_WORDS (65536 / 64)
#define PF_EXITING 0x00000004
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000
#define PF_NO_SETAFFINITY 0x04000000

/* Numbered as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_BORN = 22,
	STAT_CPU = 39,
	STAT_POLICY = 41
};

/* The name may hold spaces, newlines and parentheses; only the last ')' is the kernel's. */
bool task_parse_stat(const char *text, struct task *task)
{
	const char *name = strchr(text, '(');
	const char *cursor = strrchr(text, ')');
	uint64_t fields[STAT_POLICY + 1] = {0};

	if (!name || !cursor || cursor < name || cursor[1] != ' ' || !cursor[2])
		return false;
	*task = (struct task){.tid = (pid_t)strtol(text, NULL, 10), .state = cursor[2]};
	memcpy(task->name, name + 1, MIN((size_t)(cursor - name - 1), sizeof(task->name) - 1));
	cursor += 3;
	for (int field = STAT_STATE + 1; field <= STAT_POLICY; field++) {
		char *end;

		fields[field] = strtoull(cursor, &end, 10);
		if (end == cursor)
			return false;
		cursor = end;
	}
	task->parent = (pid_t)fields[STAT_PARENT];
	task->born = fields[STAT_BORN];
	task->cpu = (int)fields[STAT_CPU];
	task->minor_faults = (int64_t)fields[STAT_MINOR_FAULTS];
	task->major_faults = (int64_t)fields[STAT_MAJOR_FAULTS];
	task->exiting = fields[STAT_FLAGS] & PF_EXITING;
	task->kernel = fields[STAT_FLAGS] & PF_KTHREAD;
	task->user_worker = fields[STAT_FLAGS] & PF_USER_WORKER;
	task->movable =
		!(fields[STAT_FLAGS] & PF_NO_SETAFFINITY) && fields[STAT_POLICY] != SCHED_DEADLINE;
	return true;
}

bool task_read(pid_t tid, struct task *task)
{
	/* /proc/TID/stat would add up every thread of the process. */
	auto_free char *text = file_read("/proc/%d/task/%d/stat", tid, tid);

	return text && task_parse_stat(text, task);
}

bool task_is_alive(pid_t tid, uint64_t born)
{
	struct task task;

	return task_read(tid, &task) && task.born == born && task.state != 'Z';
}

bool process_is_alive(struct task_id process)
{
	auto_pids struct pids threads = {0};
	struct task task;

	if (!task_read(process.tid, &task) || task.born != process.born)
		return false;
	if (task.state != 'Z')
		return true;
	pids_of_threads(process.tid, &threads);
	if (threads.count > 1)
		return true;
	/* A thread that called exec may have taken the first one's place meanwhile. */
	return task_read(process.tid, &task) && task.born == process.born && task.state != 'Z';
}

bool process_read_running(pid_t pid, struct task *task)
{
	if (!task_read(pid, task))
		return false;
	return process_is_alive((struct task_id){pid, task->born});
}

uint64_t task_ticks_now(void)
{
	int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);

	return (uint64_t)(posix_clock_ns(CLOCK_BOOTTIME) / tick_ns);
}

int task_policy(pid_t tid)
{
	return sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
}

bool policy_is_realtime(int policy)
{
	int kind = policy & ~SCHED_RESET_ON_FORK;

	return kind == SCHED_FIFO || kind == SCHED_RR;
}

int task_served_irq(const struct task *task)
{
	if (!task->kernel || !starts_with(task->name, "irq/"))
		return -1;
	return (int)strtol(task->name + strlen("irq/"), NULL, 10);
}

bool task_is_bound(const struct task *task)
{
	return !task->movable && task_served_irq(task) < 0;
}

bool task_is_vhost(const struct task *task)
{
	return (task->kernel || task->user_worker) && starts_with(task->name, "vhost-");
}

pid_t task_inner_tid(pid_t tid)
{
	auto_free char *status = file_read("/proc/%d/task/%d/status", tid, tid);
	const char *line = status ? strstr(status, "\nNSpid:") : NULL;

	if (!line)
		return 0;
	const char *last = memrchr(line, '\t', 1 + strcspn(line + 1, "\n"));

	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

pid_t task_process(pid_t tid)
{
	auto_free char *status = file_read("/proc/%d/status", tid);

	return (pid_t)text_field_number(status, "Tgid");
}

bool task_read_affinity(pid_t tid, cpus_t *cpus)
{
	unsigned long mask[MASK_WORDS];
	/* Unlike glibc's wrapper, the system call says how much of the mask it filled. */
	long bytes = syscall(SYS_sched_getaffinity, tid, sizeof(mask), mask);

	if (bytes <= 0)
		return false;
	return hwloc_bitmap_from_ulongs(cpus, (unsigned)((size_t)bytes / sizeof(*mask)), mask) == 0;
}

cpus_t *task_affinity(pid_t tid)
{
	auto_cpus cpus_t *cpus = hwloc_bitmap_alloc();

	if (!cpus || !task_read_affinity(tid, cpus))
		return NULL;
	return TAKE(cpus);
}

/* line is the start of one in the task's status file, with the newline before it. */
static cpus_t *read_status_list(pid_t tid, const char *line)
{
	auto_free char *status = file_read("/proc/%d/task/%d/status", tid, tid);
	char *list = status ? strstr(status, line) : NULL;

	if (!list)
		return NULL;
	list += strlen(line);
	list[strcspn(list, "\n")] = '\0';
	return cpus_from_list(list);
}

cpus_t *task_whole_affinity(pid_t tid)
{
	return read_status_list(tid, "\nCpus_allowed_list:\t");
}

cpus_t *task_allowed_nodes(pid_t tid)
{
	return read_status_list(tid, "\nMems_allowed_list:\t");
}

int task_set_affinity(pid_t tid, const cpus_t *cpus)
{
	unsigned long mask[MASK_WORDS];
	size_t words = COUNT_OF(mask);

	if (cpus) {
		words = MIN((size_t)MAX(hwloc_bitmap_nr_ulongs(cpus), 1), words);
		hwloc_bitmap_to_ulongs(cpus, (unsigned)words, mask);
	} else {
		memset(mask, 0xff, sizeof(mask));
	}
	return sched_setaffinity(tid, words * sizeof(*mask), (cpu_set_t *)mask);
}

void pids_parse(const char *text, struct pids *list)
{
	for (char *end; text; text = end) {
		long pid = strtol(text, &end, 10);

		if (end == text)
			break;
		if (pid > 0) /* 0 stands for a task of another PID namespace */
			*LIST_ADD(list) = (pid_t)pid;
	}
}

static void list_numbered_entries(const char *path, struct pids *list, size_t most)
{
	auto_closedir DIR *folder = opendir(path);

	while (list->count < most) {
		const struct dirent *entry = next_dirent(folder);

		if (!entry)
			return;
		pids_parse(entry->d_name, list);
	}
}

void pids_of_processes(struct pids *list, size_t most)
{
	list_numbered_entries("/proc", list, most);
}

void pids_of_threads(pid_t process, struct pids *list)
{
	auto_free char *path = must_format("/proc/%d/task", process);

	list_numbered_entries(path, list, SIZE_MAX);
}

void pids_of_children(pid_t process, struct pids *list)
{
	auto_pids struct pids threads = {0};

	pids_of_threads(process, &threads);
	for_each_item(tid, &threads) {
		auto_free char *children = file_read("/proc/%d/task/%d/children", process, *tid);

		pids_parse(children, list);
	}
}

void pids_of_descendants(pid_t process, struct pids *list)
{
	bool kernel_lists_children = file_exists("/proc/thread-self/children");
	auto_pids struct pids all = {0};
	auto_pids struct pids parents = {0};
	struct task task;

	if (!kernel_lists_children)
		pids_of_processes(&all, SIZE_MAX);
	for_each_item(pid, &all)
		*LIST_ADD(&parents) = task_read(*pid, &task) ? task.parent : 0;
	for (size_t next = list->count;; process = list->items[next++]) {
		if (kernel_lists_children)
			pids_of_children(process, list);
		for (size_t i = 0; i < parents.count; i++) {
			if (parents.items[i] == process) {
				*LIST_ADD(list) = all.items[i];
				parents.items[i] = 0;
			}
		}
		if (next == list->count)
			return;
	}
}

void processes_of_threads(const struct pids *tids, struct pids *list)
{
	auto_id_set struct id_set processes = {0};

	for_each_item(tid, tids) {
		pid_t process = task_process(*tid);

		if (process > 0)
			id_set_add(&processes, process);
	}
	for_each_id(process, &processes)
		*LIST_ADD(list) = process;
}

void pids_free(struct pids *list)
{
	free(list->items);
	*list = (struct pids){0};
}

typedef bool task_test(pid_t tid, const cpus_t *affinity, const cpus_t *cpus, struct task *task);

static bool is_confined(pid_t tid, const cpus_t *affinity, const cpus_t *cpus, struct task *task)
{
	if (!cpus_within(affinity, cpus) || !task_read(tid, task))
		return false;
	return !task->kernel && !task->exiting;
}

static bool is_runnable(pid_t tid, const cpus_t *affinity, const cpus_t *cpus, struct task *task)
{
	if (!cpus_overlap(affinity, cpus) || !task_read(tid, task))
		return false;
	return task->state == 'R' && cpus_has(cpus, task->cpu);
}

static void find_on_cpus(const cpus_t *cpus, task_test *test, struct tasks_on_cpus *tasks)
{
	auto_pids struct pids processes = {0};
	auto_cpus cpus_t *affinity = cpus_new();

	pids_of_processes(&processes, SIZE_MAX);
	for_each_item(process, &processes) {
		auto_pids struct pids tids = {0};

		if (*process != getpid())
			pids_of_threads(*process, &tids);
		for_each_item(tid, &tids) {
			struct task task;

			if (!task_read_affinity(*tid, affinity))
				continue;
			if (test(*tid, affinity, cpus, &task))
				*LIST_ADD(tasks) = (struct task_on_cpus){task, *process};
		}
	}
}

void tasks_confined_to(const cpus_t *cpus, struct tasks_on_cpus *tasks)
{
	find_on_cpus(cpus, is_confined, tasks);
}

void tasks_runnable_on(const cpus_t *cpus, struct tasks_on_cpus *tasks)
{
	find_on_cpus(cpus, is_runnable, tasks);
}

void tasks_on_cpus_free(struct tasks_on_cpus *tasks)
{
	free(tasks->items);
	*tasks = (struct tasks_on_cpus){0};
}
