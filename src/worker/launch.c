#include "worker/launch.h"

#include "base/units.h"
#include "worker/child.h"
#include "worker/memory.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

struct report {
	int status, bind_cause;
	struct error error;
};

const struct passwd *launch_find_user(const char *name, struct error *error)
{
	const struct passwd *user = getpwnam(name);
	int64_t uid;

	if (!user && parse_integer(name, 0, UINT32_MAX - 1, &uid, error) == 0)
		user = getpwuid((uid_t)uid);
	if (!user)
		error_set(error, true, 0, "--user: there is no user '%.60s'.", name);
	return user;
}

static int become(const struct passwd *user, struct error *error)
{
	if (user->pw_uid == getuid() && user->pw_uid == geteuid())
		return 0;
	if (initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
	    setuid(user->pw_uid) < 0)
		return fail_errno(error, "cannot become user %s, which needs root", user->pw_name);
	setenv("HOME", user->pw_dir, 1);
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
	return 0;
}

static int redirect(const struct launch_request *request, struct error *error)
{
	if (request->output_fd && dup2(request->output_fd, STDOUT_FILENO) < 0)
		return fail_errno(error, "cannot redirect the command's output");
	if (!request->detached)
		return 0;
	auto_close int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

	/* Not a session: the scheduler would then weigh all its threads together as one. */
	signal(SIGTTOU, SIG_IGN);
	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || setpgid(0, 0) < 0)
		return fail_errno(error, "cannot detach the command");
	return 0;
}

static int settle(const struct launch_request *request, struct report *report)
{
	struct error *error = &report->error;

	if (binding_enter(&request->binding, error) < 0 || redirect(request, error) < 0)
		return -1;
	if (request->binding.mems)
		report->bind_cause = memory_bind(request->binding.mems);
	if ((request->fifo && thread_set_fifo(request->fifo, error) < 0) ||
	    (request->user && become(request->user, error) < 0))
		return -1;
	if (request->dies_with_us) /* last, as changing user clears it */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return 0;
}

static _Noreturn void run_child(const struct launch_request *request, int channel)
{
	struct report report = {0};
	char go;

	child_reset_signals();
	report.status = settle(request, &report);
	if (send(channel, &report, sizeof(report), 0) < 0 || report.status < 0 ||
	    recv(channel, &go, 1, 0) != 1)
		_exit(1);
	execvp(request->argv[0], request->argv);
	report.status = fail_errno(&report.error, "cannot run '%.200s'", request->argv[0]);
	send(channel, &report, sizeof(report), 0);
	_exit(1);
}

static int abandon(struct launch *launch)
{
	close(launch->channel);
	child_wait(launch->pid);
	return -1;
}

int launch_prepare(const struct launch_request *request, struct launch *launch, struct error *error)
{
	struct report report;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start a process");
	*launch = (struct launch){.pid = fork(), .channel = ends[0]};
	if (launch->pid == 0) {
		close(ends[0]);
		run_child(request, ends[1]);
	}
	cleanup_close(&ends[1]);
	if (launch->pid < 0) {
		cleanup_close(&ends[0]);
		return fail_errno(error, "cannot start a process");
	}
	if (TEMP_FAILURE_RETRY(recv(ends[0], &report, sizeof(report), 0)) != sizeof(report))
		report.status =
			fail(&report.error, "the command's process died before it could start.");
	if (report.status < 0) {
		*error = report.error;
		return abandon(launch);
	}
	launch->bind_cause = report.bind_cause;
	return 0;
}

int launch_release(struct launch *launch, struct error *error)
{
	struct report report;

	send(launch->channel, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(recv(launch->channel, &report, sizeof(report), 0)) ==
	    sizeof(report)) {
		*error = report.error;
		launch->exec_failed = true;
		return abandon(launch);
	}
	close(launch->channel);
	return 0;
}
