/* A reaper's life, in the process that reaper.c starts. */
#include "cpuset/reaper.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/apply/lingering.h"
#include "cpuset/converge.h"
#include "cpuset/home/home.h"
#include "cpuset/placer.h"
#include "cpuset/teardown.h"
#include "cpuset/write/value.h"
#include "machine/cgroup_tree.h"
#include "machine/groups.h"
#include "spec/program.h"
#include "spec/spec.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <syslog.h>

#define TEARDOWN_ATTEMPTS 3

/* It acts when its input closes with nothing said. */
static int reap_command(const char *owner, struct outcome *outcome, struct error *error)
{
	int64_t pid;
	char dismissed;
	int status = -1;

	if (parse_integer(owner, 1, INT32_MAX, &pid, error) < 0)
		return -1;
	if (write(STDIN_FILENO, "", 1) != 1)
		return 0;
	if (read(STDIN_FILENO, &dismissed, 1) == 1)
		return 0;
	for (int attempt = 0; attempt < TEARDOWN_ATTEMPTS && status < 0; attempt++) {
		struct teardown_request request = {.owner = (pid_t)pid};
		auto_strings struct strings remaining = {0};

		strings_free(&outcome->failures);
		status = teardown(&request, outcome, &remaining, error);
	}
	return status;
}

/* The removal of a cgroup wakes nobody. */
#define LOOK_EVERY_MS 1000
#define LONGEST_RETRY_NS (60 * NS_PER_S)

struct reaper {
	struct hierarchy hierarchy;
	const char *group;
	pid_t process; /* whose end could be the program's; 0 if there is none */
	bool is_done;
};

static bool group_remains(void)
{
	char byte;

	return pread(STDIN_FILENO, &byte, 1, 0) >= 0;
}

static pid_t process_to_await(const struct state *state, const struct partition *partition)
{
	auto_pids struct pids processes = {0};
	auto_pids struct pids tids = {0};

	if (partition->adoption.process.tid)
		return partition->adoption.process.tid;
	program_threads(partition, &state->hierarchy, &tids);
	processes_of_threads(&tids, &processes);
	return processes.count ? processes.items[0] : 0;
}

/* Gives the CPUs back if the program has ended, and follows a unit into its next cgroup. */
static int follow_program(struct reaper *reaper, struct state *state, struct spec *spec,
			  const struct partition *partition, struct error *error)
{
	auto_convergence struct convergence convergence = {0};

	homes_refresh(spec, state, &convergence.outcome.warnings);
	if (partition->dormant)
		return converge_down(state, spec, &convergence.outcome, error);
	if (!group_remains() || !spec_equal(spec, &state->recorded.in_force))
		return converge_repair(state, spec, &convergence, error);
	reaper->process = process_to_await(state, partition);
	return 0;
}

static int look(struct reaper *reaper, struct error *error)
{
	auto_state struct state state = STATE_CLOSED;
	auto_lingering struct lingering left = {0};
	auto_strings struct strings ignored = {0};
	auto_spec struct spec spec = {0};

	if (state_open(&state, JOURNAL_CREATE, &ignored, error) < 0)
		return -1;
	if (!state_is_orphaned(&state))
		state_surviving_spec(&state, &spec);
	const struct partition *partition = spec_find_cgroup(&spec, reaper->group);
	bool has_program = partition && partition_is_adopted(partition);
	bool remained = group_remains();

	reaper->process = 0;
	if (has_program && follow_program(reaper, &state, &spec, partition, error) < 0)
		return -1;
	if (!has_program && lingering_clear(&state, &left, error) < 0)
		return -1;
	has_program = has_program && spec_find_cgroup(&spec, reaper->group);
	reaper->is_done = !has_program && !strings_have(&left.awaited, reaper->group);
	/* A successor has the new cgroup, if there is one. */
	reaper->is_done |=
		has_program && !remained && hierarchy_has(&state.hierarchy, reaper->group);
	/* While we hold the journal's lock, so that the next command sees that none waits here. */
	if (reaper->is_done)
		flock(STDIN_FILENO, LOCK_UN);
	return 0;
}

/* The public copy is replaced with each change of the spec in force. */
static int64_t spec_stamp(void)
{
	struct stat file;

	return stat(PUBLIC_SPEC, &file) < 0 ? 0 : file.st_ctim.tv_nsec + 1;
}

/* Reading tells the kernel that we have seen the latest event. */
static int open_to_poll(const struct reaper *reaper, const char *file)
{
	auto_free char *path = hierarchy_path(&reaper->hierarchy, reaper->group, file);
	int fd = reaper->hierarchy.version == 2 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char byte;

	if (fd < 0 || read(fd, &byte, 1) >= 0)
		return fd;
	close(fd);
	return -1;
}

static void await_news(const struct reaper *reaper, int64_t stamp)
{
	auto_close int process =
		reaper->process ? (int)syscall(SYS_pidfd_open, reaper->process, 0) : -1;

	if (reaper->process && process < 0 && errno == ESRCH)
		return;
	auto_close int events = open_to_poll(reaper, "cgroup.events");
	auto_close int type = open_to_poll(reaper, "cpus.partition");
	struct pollfd news[] = {{process, POLLIN, 0}, {events, POLLPRI, 0}, {type, POLLPRI, 0}};

	while (poll(news, COUNT_OF(news), LOOK_EVERY_MS) == 0) {
		if (!group_remains() || spec_stamp() != stamp)
			return;
		/* Nothing will wake us for a unit that has no process. */
		if (process < 0 && !cgroup_is_populated(&reaper->hierarchy, reaper->group))
			return;
	}
}

/* Its input is the lock that start_reaper took. Nobody hears it, so it logs its errors. */
static int reap_cgroup(const char *group, struct error *error)
{
	struct reaper reaper = {.group = group};
	int64_t retry_ns = NS_PER_S;

	openlog("quietcore", LOG_PID, LOG_DAEMON);
	for (;;) {
		int64_t stamp = spec_stamp();

		if (hierarchy_find(&reaper.hierarchy, error) < 0 || look(&reaper, error) < 0) {
			syslog(LOG_ERR, "while waiting for /%s: %s It tries again in %s.", group,
			       error->message, DURATION_TEXT(retry_ns));
			pause_ns(retry_ns);
			retry_ns = MIN(2 * retry_ns, LONGEST_RETRY_NS);
			continue;
		}
		if (reaper.is_done)
			return 0;
		retry_ns = NS_PER_S;
		await_news(&reaper, stamp);
	}
}

int reaper_main(const char *awaited, struct outcome *outcome, struct error *error)
{
	struct error ignored;

	prctl(PR_SET_NAME, REAPER_NAME);
	if (chdir("/") == 0)
		value_write("/proc/self/oom_score_adj", "-1000", &ignored);
	if (*awaited == '/')
		return reap_cgroup(awaited + 1, error);
	if (!same_text(awaited, PLACER_WORD))
		return reap_command(awaited, outcome, error);
	placer_main();
	return 0;
}
