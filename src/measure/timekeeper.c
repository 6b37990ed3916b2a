#include "measure/timekeeper.h"

#include "base/units.h"
#include "machine/usage.h"
#include "measure/counters.h"
#include "worker/child.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define GRACE_NS (500 * NS_PER_MS)
#define LONGEST_BATCH_NS (50 * NS_PER_MS)
/* The kernel counts resident pages in batches. */
#define RSS_SLACK_BYTES (512 * KIB)
#define SHELL "/bin/sh"
#define SHELL_STACK_BYTES 65536

struct shell {
	char *argv[4];
	int exec_cause;
	_Alignas(max_align_t) char stack[SHELL_STACK_BYTES];
};

struct timekeeper {
	const char *const *commands;
	int channel;
	int signals_fd;
	struct counter migrations;
	int64_t migrations_so_far;
	int64_t own_peak_bytes;
	struct shell shell; /* in use until its process has called exec */
};

static int64_t timeval_ns(struct timeval time)
{
	return time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US;
}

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

/*
 * posix_spawn would map a stack, reset every signal and wake us at the exec, all within the timed
 * run. The child shares our memory until then, and we do nothing but wait.
 */
static pid_t start_shell(struct shell *shell, const char *command)
{
	shell->argv[0] = SHELL;
	shell->argv[1] = "-c";
	shell->argv[2] = (char *)command;
	return clone(become_shell, shell->stack + sizeof(shell->stack), CLONE_VM | SIGCHLD, shell);
}

/* It stays a zombie, with its final counts. False if the stopwatch has gone. */
static bool await_end(const struct timekeeper *keeper, pid_t pid, struct rusage *usage)
{
	struct pollfd events[] = {{keeper->channel, POLLIN, 0}, {keeper->signals_fd, POLLIN, 0}};
	struct signalfd_siginfo ignored;
	siginfo_t end = {0};

	while (!end.si_pid) {
		poll(events, COUNT_OF(events), -1);
		if (events[0].revents)
			return false;
		TEMP_FAILURE_RETRY(read(keeper->signals_fd, &ignored, sizeof(ignored)));
		/* The C library's waitid leaves out the usage. */
		if (syscall(SYS_waitid, P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT, usage) < 0)
			return false;
	}
	return true;
}

/* Of all the command's threads since the last call; or UNAVAILABLE. It can miss moves. */
static int64_t counted_migrations(struct timekeeper *keeper)
{
	int64_t before = keeper->migrations_so_far;

	counter_update(&keeper->migrations);
	keeper->migrations_so_far = MAX(keeper->migrations.value, before);
	return count_since(keeper->migrations.value, before);
}

/* /proc knows only the first thread. It costs a thirtieth of a short run, so is read if need be. */
static void take_counts(struct timekeeper *keeper, pid_t pid, const struct rusage *usage,
			struct timed_run *run)
{
	int64_t migrations = counted_migrations(keeper);
	bool ran_straight = migrations == 0 && usage->ru_nvcsw <= 1 && usage->ru_nivcsw == 0;

	if (!ran_straight)
		migrations = MAX(migrations, sched_read(pid).migrations);
	run->counts = (struct sched_counts){migrations, usage->ru_nvcsw, usage->ru_nivcsw};
	run->user_ns = timeval_ns(usage->ru_utime);
	run->system_ns = timeval_ns(usage->ru_stime);
	run->peak_bytes = usage->ru_maxrss * KIB;
	run->peak_is_bound = run->peak_bytes <= keeper->own_peak_bytes + RSS_SLACK_BYTES;
	run->run_delay_ns = UNAVAILABLE;
	if (run->wall_ns - run->user_ns - run->system_ns > DISTURBED_NS)
		run->run_delay_ns = usage_run_delay_ns(pid);
	waitpid(pid, &run->status, 0);
	/* What it left behind is ours to reap. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

static int time_command(struct timekeeper *keeper, size_t command, struct timed_run *run,
			struct error *error)
{
	struct rusage usage = {0};
	int64_t began_ns = monotonic_ns();
	pid_t pid = start_shell(&keeper->shell, keeper->commands[command]);

	if (pid < 0)
		return fail_errno(error, "cannot start " SHELL);
	if (!await_end(keeper, pid, &usage))
		return fail(error, "the run was stopped.");
	run->wall_ns = monotonic_ns() - began_ns;
	take_counts(keeper, pid, &usage, run);
	if (!keeper->shell.exec_cause)
		return 0;
	errno = keeper->shell.exec_cause;
	return fail_errno(error, "cannot start " SHELL);
}

static int run_batch(struct timekeeper *keeper, const struct batch *batch,
		     struct timekeeper_reply *reply)
{
	int64_t deadline_ns = monotonic_ns() + LONGEST_BATCH_NS;
	struct rusage own = {0};

	getrusage(RUSAGE_SELF, &own);
	keeper->own_peak_bytes = own.ru_maxrss * KIB;
	reply->count = 0;
	while (reply->count < batch->count) {
		struct timed_run *run = &reply->runs[reply->count];

		if (time_command(keeper, batch->commands[reply->count], run, &reply->error) < 0)
			return -1;
		reply->count++;
		if (run->status != 0 || monotonic_ns() > deadline_ns)
			break;
	}
	reply->counts_all_threads = keeper->migrations.value >= 0;
	return 0;
}

static void serve_batches(struct timekeeper *keeper, struct timekeeper_reply *reply)
{
	struct batch batch;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	keeper->signals_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	while (recv(keeper->channel, &batch, sizeof(batch), 0) == sizeof(batch)) {
		reply->status = run_batch(keeper, &batch, reply);
		send(keeper->channel, reply, sizeof(*reply), MSG_NOSIGNAL);
	}
}

/* Holding the guardian's descriptor would keep it from seeing its owner die. */
static void close_inherited(const struct timekeeper *keeper)
{
	int counter_fd = keeper->migrations.fd_count ? keeper->migrations.fds[0] : -1;
	int last_kept = MAX(keeper->channel, counter_fd);

	for (int fd = STDERR_FILENO + 1; fd < last_kept; fd++)
		if (fd != keeper->channel && fd != counter_fd)
			close(fd);
	closefrom(last_kept + 1);
}

_Noreturn void timekeeper_serve(const char *const *commands, const struct launch_request *request,
				int channel)
{
	struct timekeeper keeper = {.commands = commands, .channel = channel};
	struct timekeeper_reply reply = {0};
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	prctl(PR_SET_NAME, "qc-stopwatch");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	/* Before the privilege is dropped. It counts from exec on, so only in the commands. */
	keeper.migrations = counter_open(COUNTER_MIGRATIONS, getpid());
	reply.status = launch_settle(request, &reply.launch, &reply.error);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	close_inherited(&keeper);
	send(channel, &reply, sizeof(reply), MSG_NOSIGNAL);
	if (reply.status == 0)
		serve_batches(&keeper, &reply);
	child_end_all(GRACE_NS);
	_exit(0);
}
