#include "base/process.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Every message starts with this. */
struct envelope {
	int status;
	struct error error;
};

static _Noreturn void fail_to_start(const struct helper *helper, const char *what)
{
	struct error error;

	error_set(&error, false, errno, "cannot start %s", what);
	helper_send_error(helper, &error);
	_exit(1);
}

static void detach(const struct helper *helper, const char *what)
{
	if (setsid() < 0)
		fail_to_start(helper, what);
	pid_t pid = fork();

	if (pid < 0)
		fail_to_start(helper, what);
	if (pid > 0)
		_exit(0);
}

static void settle(const struct helper *helper, const struct helper_options *options, pid_t parent)
{
	sigset_t all;

	sigfillset(&all);
	if (options->blocks_signals)
		sigprocmask(SIG_SETMASK, &all, NULL);
	if (options->own_group)
		setpgid(0, 0);
	if (options->detached)
		detach(helper, options->what);
	if (options->name)
		prctl(PR_SET_NAME, options->name);
	if (options->adopts_orphans)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!options->dies_with_us)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent) /* it died before that */
		_exit(1);
}

pid_t helper_fork(struct helper *helper, struct helper_options options, struct error *error)
{
	pid_t parent = getpid();
	int ends[2];

	*helper = (struct helper){.channel = -1};
	if (!options.what)
		options.what = "a process";
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start %s", options.what);
	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		helper->channel = ends[1];
		settle(helper, &options, parent);
		return 0;
	}
	cleanup_close(&ends[1]);
	if (pid < 0) {
		cleanup_close(&ends[0]);
		return fail_errno(error, "cannot start %s", options.what);
	}
	/* On both sides, so that it holds whichever runs first. */
	if (options.own_group)
		setpgid(pid, pid);
	*helper = (struct helper){pid, ends[0]};
	return pid;
}

void helper_close_inherited(const struct helper *helper, int first, int kept)
{
	int last_kept = MAX(helper->channel, kept);

	for (int fd = first; fd < last_kept; fd++)
		if (fd != helper->channel && fd != kept)
			close(fd);
	closefrom(MAX(first, last_kept + 1));
}

static void send_message(const struct helper *helper, struct envelope *envelope, const void *data,
			 size_t size)
{
	struct iovec parts[] = {{envelope, sizeof(*envelope)}, {(void *)data, size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

	TEMP_FAILURE_RETRY(sendmsg(helper->channel, &message, MSG_NOSIGNAL));
}

void helper_send(const struct helper *helper, const void *data, size_t size)
{
	send_message(helper, &(struct envelope){0}, data, size);
}

void helper_send_error(const struct helper *helper, const struct error *error)
{
	send_message(helper, &(struct envelope){-1, *error}, NULL, 0);
}

static int receive_message(const struct helper *helper, void *data, size_t size, int flags,
			   struct error *error)
{
	struct envelope envelope = {0};
	struct iovec parts[] = {{&envelope, sizeof(envelope)}, {data, size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(helper->channel, &message, flags));

	if (envelope.status == 0)
		return got == (ssize_t)(sizeof(envelope) + size);
	*error = envelope.error;
	/* The helper may be another user's by now. */
	error->message[sizeof(error->message) - 1] = '\0';
	return -1;
}

int helper_receive(const struct helper *helper, void *data, size_t size, struct error *error)
{
	return receive_message(helper, data, size, 0, error);
}

int helper_check(const struct helper *helper, struct error *error)
{
	return receive_message(helper, NULL, 0, MSG_PEEK | MSG_DONTWAIT, error) < 0 ? -1 : 0;
}

int helper_end(struct helper *helper)
{
	if (!helper->pid)
		return 0;
	/* Our other children may hold copies of the descriptor, so closing is not enough. */
	shutdown(helper->channel, SHUT_RDWR);
	close(helper->channel);
	int status = child_wait(helper->pid);

	*helper = (struct helper){.channel = -1};
	return status;
}

void helper_kill(struct helper *helper)
{
	/* Once it has been reaped as an orphan might be, its number may be another's. */
	if (helper->pid && !child_has_ended(helper->pid))
		kill(helper->pid, SIGKILL);
	helper_end(helper);
}

static _Noreturn void become_command(const struct helper *helper, const char *const *argv,
				     int output)
{
	child_reset_signals(NULL);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	unsetenv("NOTIFY_SOCKET");
	execvp(argv[0], (char *const *)argv);
	fail_to_start(helper, argv[0]);
}

int command_output(const char *const *argv, int64_t patience_ns, char **output, struct error *error)
{
	struct helper_options options = {.what = argv[0], .dies_with_us = true};
	auto_close int file = memfd_create("output", MFD_CLOEXEC);
	struct helper helper;
	size_t size;

	if (file < 0)
		return fail_errno(error, "cannot start %s", argv[0]);
	pid_t pid = helper_fork(&helper, options, error);

	if (pid < 0)
		return -1;
	if (pid == 0)
		become_command(&helper, argv, file);
	auto_close int process = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd end = {process, POLLIN, 0};
	int status = helper_receive(&helper, NULL, 0, error);

	if (status == 0 && process >= 0 &&
	    TEMP_FAILURE_RETRY(poll(&end, 1, (int)(patience_ns / NS_PER_MS))) == 0)
		status = fail(error, "%s did not answer in %s.", argv[0],
			      DURATION_TEXT(patience_ns));
	if (status < 0) {
		helper_kill(&helper);
		return -1;
	}
	status = child_shell_status(helper_end(&helper));
	lseek(file, 0, SEEK_SET);
	*output = file_slurp(file, MIB, &size);
	return *output ? status : fail_errno(error, "cannot read what %s said", argv[0]);
}

void child_reset_signals(const sigset_t *mask)
{
	sigset_t none;

	/* One that was ignored when we started, as under nohup, stays so. */
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			signal(number, SIG_DFL);
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, mask ? mask : &none, NULL);
}

int child_wait(pid_t pid)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

bool child_has_ended(pid_t pid)
{
	siginfo_t info = {0};

	if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
		return true;
	return info.si_pid != 0;
}

int child_stop_signal(pid_t pid)
{
	siginfo_t info = {0};

	waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
	return info.si_pid ? info.si_status : 0;
}

int child_signal_fd(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool child_any(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

char *child_describe_end(int status)
{
	if (WIFSIGNALED(status))
		return must_format("was killed by signal %d (%s)", WTERMSIG(status),
				   strsignal(WTERMSIG(status)));
	return must_format("exited with status %d", WEXITSTATUS(status));
}

void child_share_interrupt(int status)
{
	sigset_t interrupt;

	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGINT)
		return;
	fflush(NULL);
	signal(SIGINT, SIG_DFL);
	raise(SIGINT);
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

int child_shell_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
