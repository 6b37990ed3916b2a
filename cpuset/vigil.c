#include "cpuset/vigil.h"

#include "cpuset/converge.h"
#include "cpuset/detach.h"
#include "cpuset/slices.h"
#include "machine/cgroup_tree.h"
#include "machine/units.h"
#include "spec/program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/syscall.h>

/* The removal of a cgroup wakes nobody. */
#define LOOK_EVERY_MS 1000

/* The lock goes with the cgroup, so a new cgroup of the same name gets a vigil of its own. */
static int lock_group(const struct hierarchy *hierarchy, const char *group)
{
	const char *file = hierarchy->version == 2 ? "cgroup.events" : "tasks";
	auto_free char *path = hierarchy_path(hierarchy, group, file);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	return -1;
}

/* It inherits the lock as its standard input. */
static void start_one(const struct hierarchy *hierarchy, const char *group)
{
	auto_close int lock = lock_group(hierarchy, group);

	if (lock >= 0)
		detach_self(VIGIL_NAME, group, lock, WITHOUT_STDERR, &(struct error){0});
}

void vigils_start(const struct hierarchy *hierarchy, const struct spec *spec,
		  const struct notes *lingering)
{
	for_each_item(partition, spec)
		if (partition_is_adopted(partition) && !partition->dormant)
			start_one(hierarchy, partition->cgroup);
	for_each_item(slice, lingering)
		start_one(hierarchy, *slice);
}

/* Reading also tells the kernel that we have seen the latest event. */
static bool group_remains(void)
{
	char byte;

	return pread(STDIN_FILENO, &byte, 1, 0) >= 0;
}

static int retire_when_empty(const struct hierarchy *hierarchy, const char *slice,
			     struct error *error)
{
	struct pollfd events = {.fd = STDIN_FILENO, .events = POLLPRI};
	auto_state struct state state = STATE_CLOSED;
	auto_notes struct notes ignored = {0};

	while (group_remains() && cgroup_is_populated(hierarchy, slice))
		poll(&events, 1, LOOK_EVERY_MS);
	if (!group_remains())
		return 0;
	if (state_open(&state, JOURNAL_CREATE, &ignored, error) < 0)
		return -1;
	if (ledger_owns(&state.ledger, slice))
		return 0;
	if (slice_retire(hierarchy, slice, error) < 0)
		return -1;
	return 0;
}

static struct partition *partition_of(const struct spec *spec, const char *group)
{
	for_each_item(partition, spec)
		if (same_text(partition->cgroup, group) && !partition->dormant)
			return partition;
	return NULL;
}

/* The process whose end could be the program's. 0 if the program has ended. */
static pid_t process_to_await(const struct state *state, const struct partition *partition,
			      bool has_waited)
{
	struct task_id adopted = partition->adoption.process;
	auto_pids struct pids tids = {0};

	if (!partition->adoption.unit)
		return process_is_alive(adopted) ? adopted.tid : 0;
	hierarchy_threads(&state->hierarchy, partition->cgroup, &tids);
	/* No thread may match yet. Later, a unit with none inside has been restarted. */
	if (!tids.count && !has_waited)
		program_threads(partition, &state->hierarchy, &tids);
	for_each_item(tid, &tids) {
		pid_t process = task_process(*tid);

		if (process > 0)
			return process;
	}
	return 0;
}

/* Gives the next process to wait for; or, if there is none, the CPUs back to the machine. */
static pid_t look_at_program(const char *group, bool has_waited, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_outcome struct outcome outcome = {0};
	auto_spec struct spec spec = {0};

	if (state_open(&state, JOURNAL_WRITE, &outcome.warnings, error) < 0)
		return -1;
	state_surviving_spec(&state, &spec);
	struct partition *partition = partition_of(&spec, group);

	if (!partition || state_is_orphaned(&state))
		return 0;
	if (!group_remains() && hierarchy_has(&state.hierarchy, group))
		return 0; /* it is a new cgroup, with a vigil of its own */
	pid_t process = process_to_await(&state, partition, has_waited);

	if (process)
		return process;
	partition->dormant = true;
	return converge_down(&state, &spec, &outcome, error);
}

static void await_end(pid_t process)
{
	auto_close int fd = (int)syscall(SYS_pidfd_open, process, 0);
	struct pollfd end = {.fd = fd, .events = POLLIN};

	if (fd < 0 && errno == ESRCH)
		return;
	while (poll(&end, 1, LOOK_EVERY_MS) == 0)
		if (fd < 0 || !group_remains())
			return;
}

int vigil_serve(const char *group, struct error *error)
{
	struct hierarchy hierarchy;

	settle_detached(VIGIL_NAME);
	if (hierarchy_find(&hierarchy, error) < 0)
		return -1;
	if (slice_is_ours(group))
		return retire_when_empty(&hierarchy, group, error);
	for (bool has_waited = false;; has_waited = true) {
		pid_t process = look_at_program(group, has_waited, error);

		if (process <= 0)
			return process;
		await_end(process);
	}
}
