#include "cpuset/guardian.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/teardown.h"
#include "cpuset/write.h"
#include "machine/host.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define TEARDOWN_ATTEMPTS 3

/* Out of the owner's session and family, and deaf to every signal that can be refused. */
static void detach_and_exec(int channel, char *owner)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (setsid() < 0 || fork() != 0)
		_exit(0);
	if (dup2(channel, STDIN_FILENO) >= 0 && null >= 0 && dup2(null, STDOUT_FILENO) >= 0)
		execv("/proc/self/exe", (char *[]){GUARDIAN_NAME, owner, NULL});
	_exit(1);
}

int guardian_start(struct error *error)
{
	auto_free char *owner = must_format("%d", getpid());
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start the guardian process");
	pid_t child = fork();

	if (child == 0)
		detach_and_exec(ends[1], owner);
	close(ends[1]);
	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) > 0 &&
	    TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1)
		return ends[0];
	close(ends[0]);
	return fail(error, "cannot start the guardian process, which restores the machine if this "
			   "command is killed.");
}

void guardian_dismiss(int fd)
{
	char nothing;

	if (send(fd, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(fd, &nothing, 1, 0)); /* ends as the guardian exits */
	close(fd);
}

/* systemd kills a unit by its cgroup, so leave the owner's. */
static void leave_unit(void)
{
	static const char *const roots[] = {"/sys/fs/cgroup/cgroup.procs",
					    "/sys/fs/cgroup/unified/cgroup.procs",
					    "/sys/fs/cgroup/systemd/cgroup.procs"};
	struct error ignored;

	for (size_t i = 0; i < COUNT_OF(roots) && machine_runs_systemd(); i++)
		value_write(roots[i], "0", &ignored);
}

int guardian_serve(const char *owner, struct outcome *outcome, struct error *error)
{
	int64_t pid;
	char dismissed;
	int status = -1;

	if (parse_integer(owner, 1, INT32_MAX, &pid, error) < 0)
		return -1;
	prctl(PR_SET_NAME, GUARDIAN_NAME);
	value_write("/proc/self/oom_score_adj", "-1000", error);
	leave_unit();
	if (write(STDIN_FILENO, "", 1) != 1 || read(STDIN_FILENO, &dismissed, 1) == 1)
		return 0;
	for (int attempt = 0; attempt < TEARDOWN_ATTEMPTS && status < 0; attempt++) {
		struct teardown_request request = {.owner = (pid_t)pid};
		auto_notes struct notes remaining = {0};

		notes_free(&outcome->failures);
		status = teardown(&request, outcome, &remaining, error);
	}
	return status;
}
