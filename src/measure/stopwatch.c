#include "measure/stopwatch.h"

#include "base/units.h"
#include "machine/usage.h"
#include "worker/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define GRACE_NS (500 * NS_PER_MS)
#define PROGRESS_EVERY_MS 100
/* So that a command which prints a lot seldom waits for us. */
#define PIPE_BYTES (1 << 20)
#define READ_BYTES 65536
/* In the timing process, where 0 to 2 are the commands'. */
#define CHANNEL_FD 3
#define SHELL "/bin/sh"
#define SHELL_STACK_BYTES 65536

struct reply {
	int status;
	struct launch launch;
	struct timed_run run;
	struct error error;
};

static int64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

/* It stays a zombie, with its final counts. False if the controller has gone. */
static bool await_end(pid_t pid, int signals_fd)
{
	struct pollfd events[] = {{CHANNEL_FD, POLLIN, 0}, {signals_fd, POLLIN, 0}};
	struct signalfd_siginfo ignored;

	do {
		poll(events, COUNT_OF(events), -1);
		if (events[0].revents)
			return false;
		TEMP_FAILURE_RETRY(read(signals_fd, &ignored, sizeof(ignored)));
	} while (!child_has_ended(pid));
	return true;
}

static void take_counts(pid_t pid, struct timed_run *run)
{
	struct rusage usage = {0};

	run->counts = sched_read(pid);
	run->run_delay_ns = usage_run_delay_ns(pid);
	wait4(pid, &run->status, 0, &usage);
	run->user_ns = timeval_ns(usage.ru_utime);
	run->system_ns = timeval_ns(usage.ru_stime);
	run->counts.voluntary = usage.ru_nvcsw;
	run->counts.involuntary = usage.ru_nivcsw;
	/* What it left behind is ours to reap. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

struct shell {
	char *argv[4];
	int exec_cause;
};

static int become_shell(void *context)
{
	struct shell *shell = context;
	sigset_t none;

	/* In a group of its own, a command's `kill 0` spares the others. */
	setpgid(0, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execv(SHELL, shell->argv);
	shell->exec_cause = errno;
	return EXIT_FAILURE;
}

/* posix_spawn would map a stack and reset every signal each time, all within the timed run. */
static pid_t start_shell(const char *command, struct error *error)
{
	_Alignas(max_align_t) char stack[SHELL_STACK_BYTES];
	struct shell shell = {.argv = {SHELL, "-c", (char *)command}};
	pid_t pid = clone(become_shell, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
			  &shell);

	if (pid > 0 && !shell.exec_cause)
		return pid;
	if (pid > 0)
		errno = shell.exec_cause;
	return fail_errno(error, "cannot start " SHELL);
}

static int time_command(const char *command, int signals_fd, struct timed_run *run,
			struct error *error)
{
	int64_t began_ns = monotonic_ns();
	pid_t pid = start_shell(command, error);

	if (pid < 0)
		return -1;
	if (!await_end(pid, signals_fd))
		return fail(error, "the run was stopped.");
	run->wall_ns = monotonic_ns() - began_ns;
	take_counts(pid, run);
	return 0;
}

static void serve_requests(const char *const *commands)
{
	sigset_t signals;
	size_t command;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	int signals_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	while (recv(CHANNEL_FD, &command, sizeof(command), 0) == sizeof(command)) {
		struct reply reply = {0};

		reply.status =
			time_command(commands[command], signals_fd, &reply.run, &reply.error);
		send(CHANNEL_FD, &reply, sizeof(reply), MSG_NOSIGNAL);
	}
}

static _Noreturn void serve(const char *const *commands, const struct launch_request *request,
			    int channel)
{
	struct reply reply = {0};
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	prctl(PR_SET_NAME, "qc-stopwatch");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	reply.status = launch_settle(request, &reply.launch, &reply.error);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	dup2(channel, CHANNEL_FD);
	fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
	/* Holding the guardian's descriptor would keep it from seeing its owner die. */
	closefrom(CHANNEL_FD + 1);
	send(CHANNEL_FD, &reply, sizeof(reply), MSG_NOSIGNAL);
	if (reply.status == 0)
		serve_requests(commands);
	child_end_all(GRACE_NS);
	_exit(0);
}

static int receive(const struct stopwatch *stopwatch, struct reply *reply, struct error *error)
{
	ssize_t size = TEMP_FAILURE_RETRY(recv(stopwatch->channel, reply, sizeof(*reply), 0));

	if (size != sizeof(*reply))
		return fail(error, "the process that times the commands was killed.");
	/* It may be another user's by now. */
	reply->error.message[sizeof(reply->error.message) - 1] = '\0';
	if (reply->status < 0)
		return fail(error, "%s", reply->error.message);
	return 0;
}

/* Gives the end that the commands write to. */
static int open_output(struct stopwatch *stopwatch, const struct identity *identity,
		       struct error *error)
{
	bool changes_user = identity->user.pw_name && geteuid() == 0;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(error, "cannot hold the commands' output");
	stopwatch->output_fd = ends[0];
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	/* So that the user's commands can open /dev/stdout. */
	if (!changes_user)
		return ends[1];
	if (fchown(ends[1], identity->user.pw_uid, (gid_t)-1) == 0)
		return ends[1];
	cleanup_close(&ends[1]);
	return fail_errno(error, "cannot hand the commands' output to their user");
}

static int start_server(struct stopwatch *stopwatch, const char *const *commands,
			struct launch_request request, struct error *error)
{
	auto_close int output_fd = open_output(stopwatch, request.identity, error);
	int ends[2];

	if (output_fd < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start a process");
	stopwatch->channel = ends[0];
	request.output_fd = output_fd;
	pid_t pid = fork();

	if (pid == 0)
		serve(commands, &request, ends[1]);
	cleanup_close(&ends[1]);
	if (pid < 0)
		return fail_errno(error, "cannot start a process");
	stopwatch->pid = pid;
	return 0;
}

int stopwatch_start(struct stopwatch *stopwatch, const char *const *commands,
		    const struct binding *binding, const struct identity *identity,
		    struct error *error)
{
	struct launch_request request = {
		.binding = *binding, .identity = identity, .detached = true};
	struct reply reply;

	*stopwatch = (struct stopwatch){.channel = -1, .output_fd = -1};
	if (start_server(stopwatch, commands, request, error) < 0)
		return -1;
	if (receive(stopwatch, &reply, error) < 0)
		return -1;
	stopwatch->launch = reply.launch;
	/* It counts from exec on, so in the commands and never in their parent. */
	stopwatch->migrations = counter_open(COUNTER_MIGRATIONS, stopwatch->pid);
	return 0;
}

static void keep_output(struct stopwatch *stopwatch, const char *bytes, size_t size)
{
	size_t taken = MIN(size, sizeof(stopwatch->output));
	size_t kept = MIN(stopwatch->output_size, sizeof(stopwatch->output) - taken);

	stopwatch->output_is_cut |= taken < size || kept < stopwatch->output_size;
	memmove(stopwatch->output, stopwatch->output + stopwatch->output_size - kept, kept);
	memcpy(stopwatch->output + kept, bytes + size - taken, taken);
	stopwatch->output_size = kept + taken;
}

/* No more than the pipe holds, as something that was left behind may never stop printing. */
static void read_output(struct stopwatch *stopwatch)
{
	char bytes[READ_BYTES];

	for (int reads = 0; reads < PIPE_BYTES / READ_BYTES; reads++) {
		ssize_t size = read(stopwatch->output_fd, bytes, sizeof(bytes));

		if (size <= 0)
			return;
		keep_output(stopwatch, bytes, (size_t)size);
	}
}

/* /proc knows only the command's first thread. The counter knows all, but can miss moves. */
static void add_others_migrations(struct stopwatch *stopwatch, struct timed_run *run)
{
	counter_update(&stopwatch->migrations);
	if (stopwatch->migrations.value < 0)
		return;
	int64_t counted = stopwatch->migrations.value - stopwatch->migrations_so_far;

	stopwatch->migrations_so_far = stopwatch->migrations.value;
	run->counts.migrations = MAX(run->counts.migrations, counted);
}

int stopwatch_time(struct stopwatch *stopwatch, size_t command, const struct progress *progress,
		   const struct progress_report *report, struct timed_run *run, struct error *error)
{
	struct pollfd events[] = {{stopwatch->channel, POLLIN, 0},
				  {stopwatch->output_fd, POLLIN, 0}};
	struct reply reply;

	stopwatch->output_size = 0;
	stopwatch->output_is_cut = false;
	if (!progress_update(progress, report))
		return 0;
	send(stopwatch->channel, &command, sizeof(command), MSG_NOSIGNAL);
	for (;;) {
		poll(events, COUNT_OF(events), PROGRESS_EVERY_MS);
		read_output(stopwatch);
		if (events[0].revents)
			break;
		if (!progress_update(progress, report))
			return 0;
	}
	if (receive(stopwatch, &reply, error) < 0)
		return -1;
	*run = reply.run;
	add_others_migrations(stopwatch, run);
	return 1;
}

void stopwatch_stop(struct stopwatch *stopwatch)
{
	cleanup_close(&stopwatch->channel);
	if (stopwatch->pid)
		child_wait(stopwatch->pid);
	cleanup_close(&stopwatch->output_fd);
	counter_finish(&stopwatch->migrations);
}
