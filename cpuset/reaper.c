#include "cpuset/reaper.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/units.h"
#include "cpuset/apply/lingering.h"
#include "cpuset/write/value.h"
#include "machine/host.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#define START_ATTEMPTS 3
#define START_PAUSE_NS (100 * NS_PER_MS)

/* systemd kills a unit by its cgroup, so leave the one that we were started from. */
static void leave_unit(void)
{
	struct error ignored;

	value_write("/sys/fs/cgroup/unified/cgroup.procs", "0", &ignored);
	value_write("/sys/fs/cgroup/systemd/cgroup.procs", "0", &ignored);
	/* Linux 6.1 gives a task that enters the root every CPU, those of partitions too. */
	if (value_write("/sys/fs/cgroup/cgroup.procs", "0", &ignored) == 0)
		task_set_affinity(0, NULL);
}

/* It returns only on failure, with errno. */
static void become(const struct helper *helper, char *const *argv, int input, bool speaks)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	sigset_t none;

	sigemptyset(&none);
	if (!speaks)
		sigprocmask(SIG_SETMASK, &none, NULL);
	if (machine_runs_systemd())
		leave_unit();
	if (null < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return;
	if (!speaks)
		dup2(null, STDERR_FILENO);
	helper_close_inherited(helper, STDERR_FILENO + 1, -1);
	execv("/proc/self/exe", argv);
}

/*
 * Runs this program again, so that it outlives us and whatever kills us. Only one that speaks for a
 * command keeps our stderr: the others may stay long, and a reader of ours would wait for them.
 */
static int detach(const char *awaited, int input, bool speaks, struct error *error)
{
	/* One that speaks for a dead command is deaf to signals too. */
	struct helper_options options = {
		.what = REAPER_NAME, .blocks_signals = speaks, .detached = true};
	struct helper helper;
	pid_t pid = helper_fork(&helper, options, error);

	if (pid < 0)
		return -1;
	if (pid == 0) {
		become(&helper, (char *[]){REAPER_NAME, (char *)awaited, NULL}, input, speaks);
		error_set(error, false, errno, "cannot start " REAPER_NAME);
		helper_send_error(&helper, error);
		_exit(1);
	}
	/* The channel closes with no message once the program runs. */
	int status = helper_receive(&helper, NULL, 0, error);

	helper_end(&helper);
	return status < 0 ? -1 : 0;
}

int reaper_start(struct error *error)
{
	auto_free char *owner = must_format("%d", getpid());
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start the reaper process");
	bool started = detach(owner, ends[1], true, error) == 0;

	close(ends[1]);
	if (started && TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1)
		return ends[0];
	close(ends[0]);
	return fail(error, "cannot start the reaper process, which restores the machine if this "
			   "command is killed.");
}

void reaper_dismiss(int fd)
{
	char nothing;

	if (send(fd, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(fd, &nothing, 1, 0)); /* ends as the reaper exits */
	close(fd);
}

/*
 * It inherits a lock as its standard input. That goes with the cgroup, so a new cgroup of the same
 * name gets a reaper of its own.
 */
static void start_reaper(const struct hierarchy *hierarchy, const char *group,
			 struct strings *warnings)
{
	const char *file = hierarchy->version == 2 ? "cgroup.type" : "cgroup.clone_children";
	auto_free char *path = hierarchy_path(hierarchy, group, file);
	auto_free char *awaited = must_format("/%s", group);
	auto_close int lock = open(path, O_RDONLY | O_CLOEXEC);
	struct error error;

	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
		return;
	for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
		if (detach(awaited, lock, false, &error) == 0)
			return;
		pause_ns(START_PAUSE_NS);
	}
	strings_add(warnings,
		    "%s So nothing waits for /%s to end, and its CPUs will not be given back. "
		    "'quietcore repair' tries again.",
		    error.message, group);
}

/* -1 if there is one already. Otherwise the lock is the caller's until it closes this. */
static int lock_for_placer(void)
{
	int lock = open(PLACER_LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
		return lock;
	close(lock);
	return -1;
}

bool placer_has_died(void)
{
	auto_close int lock = open(PLACER_LOCK, O_RDONLY | O_CLOEXEC);

	return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) == 0;
}

static void start_placer(struct strings *warnings)
{
	auto_close int lock = lock_for_placer();
	struct error error;

	if (lock >= 0 && detach(PLACER_WORD, lock, false, &error) < 0)
		strings_add(warnings,
			    "%s So new threads and containers will not be placed. 'quietcore "
			    "repair' tries again.",
			    error.message);
}

void reapers_start(const struct state *state, const struct spec *spec, struct outcome *outcome)
{
	auto_lingering struct lingering left = {0};
	struct error error;

	if (lingering_clear(state, &left, &error) < 0)
		strings_add(&outcome->warnings, "%s", error.message);
	strings_free(&outcome->lingering);
	outcome->lingering = strings_copy(&left.slices);
	for_each_item(partition, spec)
		if (partition_is_adopted(partition) && !partition->dormant)
			start_reaper(&state->hierarchy, partition->cgroup, &outcome->warnings);
	for_each_item(group, &left.awaited)
		start_reaper(&state->hierarchy, *group, &outcome->warnings);
	if (spec_needs_placer(spec))
		start_placer(&outcome->warnings);
	else if (placer_has_died())
		unlink(PLACER_LOCK);
}
