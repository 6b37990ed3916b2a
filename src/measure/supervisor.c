#include "measure/supervisor.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/hierarchy.h"
#include "worker/identity.h"

#include <sys/prctl.h>

/* For what a job leaves running, which would be on the next job's core. */
#define JOB_GRACE_NS (5 * NS_PER_S)

/* Their work is started by a daemon or a detached monitor, so it is never seen as a descendant. */
#define CLIENTS                                                                                    \
	"podman podman-remote docker docker-compose nerdctl ctr crictl systemd-run run0 "          \
	"machinectl lxc incus virsh"

static bool is_told_our_partition(const struct cgroup_escape *escape)
{
	bool names_option = false;
	bool names_home = false;

	if (!escape->partitioned || !*escape->home)
		return false;
	for (char *const *word = escape->argv; *word; word++) {
		names_option |= strstr(*word, "--cgroup-parent") || strstr(*word, "--slice");
		names_home |= strstr(*word, escape->home) != NULL;
	}
	return names_option && names_home;
}

static void check_client(struct cgroup_escape *escape, const char *name)
{
	if (escape->account || !text_has_word(CLIENTS, name, " "))
		return;
	if (is_told_our_partition(escape))
		return;
	escape->account =
		must_format("any work that %s starts has left %s, as it gets a cgroup of its own",
			    name, escape->partitioned ? "the partition" : "our control");
}

/* Once process is in place, and before it runs the command. */
static void escape_begin(struct cgroup_escape *escape, pid_t process)
{
	escape->home = cgroup_of_task(process);
	if (!escape->home)
		escape->home = must_copy("");
	/* A partition is a top-level cgroup, and may hold others. */
	if (escape->partitioned)
		escape->home[strcspn(escape->home, "/")] = '\0';
	check_client(escape, basename(escape->argv[0]));
}

/* Reading a task's cgroup takes a lock that fork and exit need, so its affinity comes first. */
static void check_cgroup(struct cgroup_escape *escape, const struct task *task)
{
	if (escape->account)
		return;
	auto_cpus cpus_t *allowed = task_affinity(task->tid);

	if (!allowed || cpus_within(allowed, escape->cpus))
		return;
	auto_free char *group = cgroup_of_task(task->tid);

	if (!group || cgroup_is_within(group, escape->home))
		return;
	/* On cgroup v1 an exiting task seems to be in the root. */
	if (!*group && !escape->partitioned)
		return;
	escape->account = must_format("its work left %s: %s (%d) is on CPUs %s, in cgroup /%s",
				      escape->partitioned ? "the partition" : "its CPUs",
				      task->name, task->tid, CPUS_TEXT(allowed), group);
}

/* Relays signals to the successor, and exits as it does. It returns only on failure. */
static int stand_in_for(struct helper *successor, struct error *error)
{
	struct relay relay;

	if (relay_start(&relay, successor->pid, error) < 0)
		return -1;
	while (!child_has_ended(successor->pid))
		relay_next(&relay, 3600 * NS_PER_S);
	relay_end(&relay);
	int status = helper_end(successor);

	child_share_interrupt(status);
	_exit(child_shell_status(status));
}

int supervisor_begin(struct supervisor *supervisor, struct error *error)
{
	pid_t original = getpid();
	struct helper successor;

	sigprocmask(SIG_BLOCK, NULL, &supervisor->blocked_at_first);
	/*
	 * A shell that execs us leaves us its children. Their orphans could not be told from the
	 * command's, so the one to adopt and kill orphans must be a process with no other children.
	 */
	if (!supervisor->is_job && !(supervisor->kill_after_ns && child_any()))
		return 0;
	relay_hold_signals();
	pid_t pid = helper_fork(&successor, (struct helper_options){.dies_with_us = true}, error);

	if (pid < 0)
		return -1;
	if (pid > 0)
		return stand_in_for(&successor, error);
	close(successor.channel);
	inherit_sockets_from(original);
	/* Only a process that survives can end the job's. This signal just wakes it. */
	if (supervisor->is_job) {
		supervisor->stand_in = original;
		prctl(PR_SET_PDEATHSIG, SIGCHLD);
	}
	return 0;
}

static void warn_once(struct supervisor *supervisor)
{
	if (!supervisor->escape.account || supervisor->told_of_escape)
		return;
	auto_free char *warning = must_format(
		"%s. To start a container in a partition, run 'quietcore apply', and then "
		"'podman run --cgroup-parent CGROUP' (Docker the same) with the cgroup that "
		"'quietcore status' reports; for systemd-run, give it as --slice.",
		supervisor->escape.account);

	supervisor->warn(warning);
	supervisor->told_of_escape = true;
}

/* Once process is in place, and before it runs the command. */
static void announce_start(struct supervisor *supervisor, char *const *argv, pid_t process,
			   struct strings *warnings)
{
	supervisor->escape.argv = argv;
	supervisor->escape.cpus = supervisor->cpus;
	supervisor->escape.partitioned = supervisor->partitioned;
	escape_begin(&supervisor->escape, process);
	launch_explain_limits(&supervisor->run.launch, warnings);
	for_each_item(warning, warnings)
		supervisor->warn(*warning);
	warn_once(supervisor);
}

/* A teardown lets the command out too, which is not the command's doing. */
static void check_escape(struct supervisor *supervisor)
{
	struct cgroup_escape *escape = &supervisor->escape;

	if (escape->account || supervisor->was_let_out)
		return;
	for_each_item(thread, &supervisor->run.poller.threads) {
		if (thread->exited || thread->task.tid != thread->process)
			continue;
		check_cgroup(escape, &thread->task);
		check_client(escape, thread->task.name);
	}
	if (escape->account && supervisor->partition_is_gone(supervisor->context)) {
		supervisor->was_let_out = true;
		free(TAKE(escape->account));
	}
}

/* Gives the time to wait before looking again. */
static int64_t poll_command(struct supervisor *supervisor)
{
	const struct poller *poller = &supervisor->run.poller;
	int64_t wait_ns = command_poll(&supervisor->run);

	if (supervisor->spread)
		spreader_update(&supervisor->spreader, poller);
	check_escape(supervisor);
	for_each_item(thread, &poller->threads)
		if (!thread->exited && thread->task.state == 'T')
			relay_offer_terminal(&supervisor->relay, thread->process);
	warn_once(supervisor);
	supervisor->on_poll(supervisor->context);
	return wait_ns;
}

/* Where nothing is to be left, orphans come to us. */
static void reap_orphans(pid_t command)
{
	for (;;) {
		siginfo_t child = {0};

		waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
		if (!child.si_pid || child.si_pid == command)
			return;
		child_wait(child.si_pid);
	}
}

static bool is_abandoned(const struct supervisor *supervisor)
{
	return supervisor->is_job && getppid() != supervisor->stand_in;
}

static bool leaves_nothing(const struct supervisor *supervisor)
{
	return supervisor->kill_after_ns || supervisor->is_job;
}

/* Until the command ends. Gives the time by which all of it must have, or INT64_MAX. */
static int64_t follow(struct supervisor *supervisor)
{
	pid_t pid = supervisor->run.launch.pid;
	int64_t deadline = INT64_MAX;
	int64_t next_poll_ns = 0;

	while (!child_has_ended(pid)) {
		if (monotonic_ns() >= next_poll_ns) {
			int64_t wait_ns = poll_command(supervisor);

			next_poll_ns = monotonic_ns() + wait_ns;
		}
		reap_orphans(pid);
		int64_t now = monotonic_ns();

		if (is_abandoned(supervisor))
			deadline = 0;
		if (now > deadline)
			kill(pid, SIGKILL);
		int number = relay_next(&supervisor->relay, MAX(next_poll_ns - now, 0));
		bool asks_to_end = number == SIGTERM || number == SIGINT;

		if (asks_to_end && supervisor->kill_after_ns && deadline == INT64_MAX)
			deadline = monotonic_ns() + supervisor->kill_after_ns;
	}
	return deadline;
}

static int start(struct supervisor *supervisor, struct launch_request request, struct error *error)
{
	struct command_run *run = &supervisor->run;
	auto_strings struct strings warnings = {0};

	request.blocked = &supervisor->blocked_at_first;
	request.dies_with_us = leaves_nothing(supervisor);
	if (leaves_nothing(supervisor))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (command_prepare(run, &request, error) < 0)
		return -1;
	/* After the fork, or a signal between the two would seem to have reached the command. */
	if (relay_start(&supervisor->relay, run->launch.pid, error) < 0) {
		launch_abandon(&run->launch);
		return -1;
	}
	announce_start(supervisor, request.argv, run->launch.pid, &warnings);
	if (command_release(run, error) == 0)
		return 0;
	relay_end(&supervisor->relay);
	return -1;
}

int supervisor_run(struct supervisor *supervisor, const struct launch_request *request,
		   struct error *error)
{
	supervisor->spreader.cpus = supervisor->cpus;
	if (start(supervisor, *request, error) < 0)
		return -1;
	int64_t deadline = follow(supervisor);

	relay_end(&supervisor->relay);
	/* It may have moved since the last look, and its zombie still says where to. */
	poller_poll(&supervisor->run.poller);
	check_escape(supervisor);
	command_finish(&supervisor->run);
	warn_once(supervisor);
	if (leaves_nothing(supervisor)) {
		int64_t left_ns = MAX(deadline - monotonic_ns(), 0);

		launch_end_all(MIN(supervisor->kill_after_ns ?: JOB_GRACE_NS, left_ns));
	}
	return 0;
}

int supervisor_exec(struct supervisor *supervisor, const struct launch_request *request,
		    struct error *error)
{
	struct launch *launch = &supervisor->run.launch;
	struct launch_request ours = *request;
	auto_strings struct strings warnings = {0};

	ours.blocked = &supervisor->blocked_at_first;
	if (launch_settle(&ours, launch, error) < 0)
		return -1;
	launch_explain_memory(launch, &warnings);
	announce_start(supervisor, ours.argv, getpid(), &warnings);
	return launch_exec(&ours, launch, error);
}

void supervisor_free(struct supervisor *supervisor)
{
	command_free(&supervisor->run);
	free(supervisor->escape.home);
	free(supervisor->escape.account);
	spreader_free(&supervisor->spreader);
}
