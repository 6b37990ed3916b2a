#include "measure/command_timer.h"

#include "base/alloc.h"
#include "machine/usage.h"
#include "measure/counters.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#define GRACE_NS (500 * NS_PER_MS)
#define LONGEST_BATCH_NS (50 * NS_PER_MS)
/* The kernel counts resident pages in batches. */
#define RSS_SLACK_BYTES (512 * KIB)
#define SHELL "/bin/sh"
#define SHELL_STACK_BYTES 65536
#define PROGRESS_EVERY_MS 100
/* So that a command which prints a lot seldom waits for us. */
#define PIPE_BYTES (1 << 20)
#define READ_BYTES 65536
#define LARGEST_OUTPUT ((size_t)64 << 20)

struct shell {
	char *argv[4];
	int exec_cause;
	_Alignas(max_align_t) char stack[SHELL_STACK_BYTES];
};

/* The helper, which starts the commands that it is asked for. */
struct timer_process {
	const char *const *commands;
	const struct helper *helper;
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
 * Not helper_fork, nor posix_spawn. The one would copy our page tables; the other would map a
 * stack, reset every signal and wake us at the exec, all within the timed run. The child shares our
 * memory until then, and we do nothing but wait.
 */
static pid_t start_shell(struct shell *shell, const char *command)
{
	shell->argv[0] = SHELL;
	shell->argv[1] = "-c";
	shell->argv[2] = (char *)command;
	return clone(become_shell, shell->stack + sizeof(shell->stack), CLONE_VM | SIGCHLD, shell);
}

/* It stays a zombie, with its final counts. False if our parent has hung up. */
static bool await_end(const struct timer_process *self, pid_t pid, struct rusage *usage)
{
	struct pollfd events[] = {{self->helper->channel, POLLIN, 0},
				  {self->signals_fd, POLLIN, 0}};
	struct signalfd_siginfo ignored;
	siginfo_t end = {0};

	while (!end.si_pid) {
		poll(events, COUNT_OF(events), -1);
		if (events[0].revents)
			return false;
		TEMP_FAILURE_RETRY(read(self->signals_fd, &ignored, sizeof(ignored)));
		/* The C library's waitid leaves out the usage. */
		if (syscall(SYS_waitid, P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT, usage) < 0)
			return false;
	}
	return true;
}

/* Of all the command's threads since the last call; or UNAVAILABLE. It can miss moves. */
static int64_t counted_migrations(struct timer_process *self)
{
	int64_t before = self->migrations_so_far;

	counter_update(&self->migrations);
	self->migrations_so_far = MAX(self->migrations.value, before);
	return count_since(self->migrations.value, before);
}

/* /proc knows only the first thread. It costs a thirtieth of a short run, so is read if need be. */
static void take_counts(struct timer_process *self, pid_t pid, const struct rusage *usage,
			struct timed_run *run)
{
	int64_t migrations = counted_migrations(self);
	bool ran_straight = migrations == 0 && usage->ru_nvcsw <= 1 && usage->ru_nivcsw == 0;

	if (!ran_straight)
		migrations = MAX(migrations, sched_read(pid).migrations);
	run->counts = (struct sched_counts){migrations, usage->ru_nvcsw, usage->ru_nivcsw};
	run->user_ns = timeval_ns(usage->ru_utime);
	run->system_ns = timeval_ns(usage->ru_stime);
	run->peak_bytes = usage->ru_maxrss * KIB;
	run->peak_is_bound = run->peak_bytes <= self->own_peak_bytes + RSS_SLACK_BYTES;
	run->run_delay_ns = UNAVAILABLE;
	if (run->wall_ns - run->user_ns - run->system_ns > DISTURBED_NS)
		run->run_delay_ns = usage_run_delay_ns(pid);
	waitpid(pid, &run->status, 0);
	/* What it left behind is ours to reap. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

static int time_command(struct timer_process *self, size_t command, struct timed_run *run,
			struct error *error)
{
	struct rusage usage = {0};
	int64_t began_ns = monotonic_ns();
	pid_t pid = start_shell(&self->shell, self->commands[command]);

	if (pid < 0)
		return fail_errno(error, "cannot start " SHELL);
	if (!await_end(self, pid, &usage))
		return fail(error, "the run was stopped.");
	run->wall_ns = monotonic_ns() - began_ns;
	take_counts(self, pid, &usage, run);
	if (!self->shell.exec_cause)
		return 0;
	errno = self->shell.exec_cause;
	return fail_errno(error, "cannot start " SHELL);
}

static int run_batch(struct timer_process *self, const struct batch *batch,
		     struct timer_reply *reply, struct error *error)
{
	int64_t deadline_ns = monotonic_ns() + LONGEST_BATCH_NS;
	struct rusage own = {0};

	getrusage(RUSAGE_SELF, &own);
	self->own_peak_bytes = own.ru_maxrss * KIB;
	reply->count = 0;
	while (reply->count < batch->count) {
		struct timed_run *run = &reply->runs[reply->count];

		if (time_command(self, batch->commands[reply->count], run, error) < 0)
			return -1;
		reply->count++;
		if (run->status != 0 || monotonic_ns() > deadline_ns)
			break;
	}
	reply->counts_all_threads = self->migrations.value >= 0;
	return 0;
}

static int serve_batches(struct timer_process *self, struct timer_reply *reply, struct error *error)
{
	struct batch batch;

	self->signals_fd = child_signal_fd();
	for (;;) {
		helper_send(self->helper, reply, sizeof(*reply));
		if (helper_receive(self->helper, &batch, sizeof(batch), error) <= 0)
			return 0;
		if (run_batch(self, &batch, reply, error) < 0)
			return -1;
	}
}

static _Noreturn void serve(const struct helper *helper, const char *const *commands,
			    const struct launch_request *request)
{
	struct timer_process self = {.commands = commands, .helper = helper};
	struct timer_reply reply = {0};
	struct error error;

	/* Before the privilege is dropped. It counts from exec on, so only in the commands. */
	self.migrations = counter_open(COUNTER_MIGRATIONS, getpid());
	int status = launch_settle(request, &reply.launch, &error);

	dup2(STDOUT_FILENO, STDERR_FILENO);
	helper_close_inherited(helper, STDERR_FILENO + 1,
			       self.migrations.fd_count ? self.migrations.fds[0] : -1);
	if (status < 0 || serve_batches(&self, &reply, &error) < 0)
		helper_send_error(helper, &error);
	launch_end_all(GRACE_NS);
	_exit(0);
}

static int receive(struct command_timer *timer, struct error *error)
{
	struct error reported;
	int status =
		helper_receive(&timer->process, &timer->reply, sizeof(timer->reply), &reported);

	/* It may be another user's by now, so nothing that it says is trusted. */
	if (status < 0)
		return fail(error, "%s", reported.message);
	if (status == 0 || timer->reply.count > MOST_BATCHED_RUNS)
		return fail(error, "the process that times the commands was killed.");
	timer->runs_taken = 0;
	return 0;
}

/* Gives the end that the commands write to. */
static int open_output(struct command_timer *timer, const struct identity *identity,
		       struct error *error)
{
	bool changes_user = identity->user.pw_name && geteuid() == 0;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(error, "cannot hold the commands' output");
	timer->output_fd = ends[0];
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

int command_timer_start(struct command_timer *timer, const char *const *commands,
			const struct binding *binding, const struct identity *identity,
			struct error *error)
{
	struct helper_options options = {
		.name = "qc-timer", .blocks_signals = true, .adopts_orphans = true};

	*timer = (struct command_timer){.output_fd = -1, .progress_ms = PROGRESS_EVERY_MS};
	auto_close int output_fd = open_output(timer, identity, error);
	struct launch_request request = {.binding = *binding,
					 .identity = identity,
					 .output_fd = output_fd,
					 .detached = true};

	if (output_fd < 0)
		return -1;
	pid_t pid = helper_fork(&timer->process, options, error);

	if (pid < 0)
		return -1;
	if (pid == 0)
		serve(&timer->process, commands, &request);
	return receive(timer, error);
}

static void keep_output(struct command_timer *timer, const char *bytes, size_t size)
{
	size_t taken = MIN(size, sizeof(timer->output));
	size_t kept = MIN(timer->output_size, sizeof(timer->output) - taken);

	timer->has_printed = true;
	timer->output_is_cut |= taken < size || kept < timer->output_size;
	memmove(timer->output, timer->output + timer->output_size - kept, kept);
	memcpy(timer->output + kept, bytes + size - taken, taken);
	timer->output_size = kept + taken;
}

static void keep_all_output(struct command_timer *timer, const char *bytes, size_t size)
{
	size_t kept = timer->all_output_size;

	timer->all_output_size += size;
	if (timer->all_output_size > LARGEST_OUTPUT)
		return;
	timer->all_output = must(realloc(timer->all_output, kept + size));
	memcpy(timer->all_output + kept, bytes, size);
}

char *command_timer_take_output(struct command_timer *timer, struct error *error)
{
	size_t size = timer->all_output_size;

	if (size > LARGEST_OUTPUT) {
		error_set(error, false, 0,
			  "printed more than the limit of %s. Pass its output through grep.",
			  SIZE_TEXT(LARGEST_OUTPUT));
		return NULL;
	}
	char *text = must(realloc(TAKE(timer->all_output), size + 1));

	for (size_t i = 0; i < size; i++)
		if (!text[i] || text[i] == '\r')
			text[i] = '\n';
	text[size] = '\0';
	timer->all_output_size = 0;
	return text;
}

/* No more than the pipe holds, as something that was left behind may never stop printing. */
static void read_output(struct command_timer *timer)
{
	char bytes[READ_BYTES];

	for (int reads = 0; reads < PIPE_BYTES / READ_BYTES; reads++) {
		ssize_t size = read(timer->output_fd, bytes, sizeof(bytes));

		if (size <= 0)
			return;
		keep_output(timer, bytes, (size_t)size);
		if (timer->keeps_all_output)
			keep_all_output(timer, bytes, (size_t)size);
	}
}

static int ask_for_batch(struct command_timer *timer, struct batch batch,
			 const struct progress *progress, const struct progress_report *report,
			 struct error *error)
{
	struct pollfd events[] = {{timer->process.channel, POLLIN, 0},
				  {timer->output_fd, POLLIN, 0}};

	/* Commands that print run singly, so that the output shown for a failure is its own. */
	if (timer->has_printed || timer->keeps_all_output)
		batch.count = 1;
	timer->output_size = 0;
	timer->all_output_size = 0;
	timer->output_is_cut = false;
	if (!progress_update(progress, report))
		return 0;
	helper_send(&timer->process, &batch, sizeof(batch));
	for (;;) {
		poll(events, COUNT_OF(events), timer->progress_ms);
		read_output(timer);
		if (events[0].revents)
			break;
		if (!progress_update(progress, report))
			return 0;
	}
	if (receive(timer, error) < 0)
		return -1;
	return 1;
}

int command_timer_time(struct command_timer *timer, const struct batch *next,
		       const struct progress *progress, const struct progress_report *report,
		       struct timed_run *run, struct error *error)
{
	if (timer->runs_taken >= timer->reply.count) {
		int status = ask_for_batch(timer, *next, progress, report, error);

		if (status <= 0)
			return status;
	}
	*run = timer->reply.runs[timer->runs_taken++];
	return 1;
}

void command_timer_stop(struct command_timer *timer)
{
	helper_end(&timer->process);
	cleanup_close(&timer->output_fd);
	free(TAKE(timer->all_output));
}
