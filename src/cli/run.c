#include "base/alloc.h"
#include "cli/partition_view.h"
#include "cli/setup_options.h"
#include "cli/thread_table.h"
#include "machine/groups.h"
#include "measure/command.h"
#include "measure/measure.h"
#include "render/terminal.h"
#include "worker/child.h"
#include "worker/spread.h"

#include <signal.h>
#include <sys/prctl.h>

/* As env(1) has them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct job {
	struct session session;
	const char *in, *user, *list;
	int64_t fifo, kill_after_ns;
	bool spread, quiet;
	cpus_t *cpus, *mems;
	enum isolation isolation;
	struct launch_request request;
	struct command_run run;
	sigset_t signals;
};

static void job_free(struct job *job)
{
	session_free(&job->session);
	hwloc_bitmap_free(job->cpus);
	hwloc_bitmap_free(job->mems);
	command_free(&job->run);
}

static int choose_binding(struct job *job, struct error *error)
{
	struct session *session = &job->session;
	bool in_load = same_text(job->in, "load");
	auto_layout struct layout layout = {0};

	if (job->list &&
	    !(job->cpus = topology_parse_cpus(&session->topology, "--cpus", job->list, error)))
		return -1;
	if (!session_is_partitioned(session))
		return job->cpus ? 0
				 : fail(error, "no partition is up. Run 'sudo quietcore setup' "
					       "first, or give --isolate; or give --cpus for plain "
					       "affinity, which needs no root.");
	if (session_layout(session, &layout, error) < 0)
		return -1;
	const cpus_t *all = in_load ? layout.load : layout.worker;

	if (job->cpus && !hwloc_bitmap_isincluded(job->cpus, all))
		return fail_input(error, "--cpus: the %s partition has only CPUs %s.", job->in,
				  CPUS_TEXT(all));
	job->cpus = job->cpus ?: cpus_copy(all);
	return session_binding(in_load ? GROUP_LOAD : GROUP_WORKER, &job->request.binding, error);
}

static int prepare(struct job *job, struct error *error)
{
	if (session_open(&job->session, error) < 0 ||
	    (job->user && !(job->request.user = launch_find_user(job->user, error))) ||
	    choose_binding(job, error) < 0)
		return -1;
	job->mems = topology_mems_of(&job->session.topology, job->cpus);
	job->request.binding.cpus = job->list ? job->cpus : NULL;
	job->request.binding.mems = job->mems;
	job->request.fifo = (int)job->fifo;
	job->request.dies_with_us = job->kill_after_ns > 0;
	if (job->fifo)
		throttling_explain(&job->session.notes);
	return 0;
}

static void block_signals(sigset_t *signals)
{
	static const int numbers[] = {SIGCHLD, SIGHUP,	SIGINT,	 SIGQUIT,  SIGTERM,
				      SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE};

	sigemptyset(signals);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(signals, numbers[i]);
	sigprocmask(SIG_BLOCK, signals, NULL);
}

/* The terminal has sent its signals to the whole process group already, except for a hang-up. */
static bool should_forward(const siginfo_t *signal)
{
	if (signal->si_signo == SIGCHLD || signal->si_signo == SIGPIPE)
		return false;
	return signal->si_code != SI_KERNEL || signal->si_signo == SIGHUP;
}

/* With --kill-after, orphans come to us. */
static void reap_orphans(pid_t command)
{
	siginfo_t child = {0};

	while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid &&
	       child.si_pid != command)
		child_wait(child.si_pid);
}

static void supervise(struct job *job)
{
	pid_t pid = job->run.launch.pid;
	bool unbalanced = job->isolation == ISOLATION_MACHINE && same_text(job->in, "worker");
	auto_cpus cpus_t *placed = cpus_new();
	struct spreader spreader = {job->cpus, job->spread, placed, .last_cpu = -1};
	int64_t deadline = INT64_MAX;

	while (!child_has_ended(pid)) {
		struct timespec wait = timespec_of(command_poll(&job->run));
		bool was_crowded = spreader.crowded;
		siginfo_t signal;

		if (job->spread || unbalanced)
			spreader_update(&spreader, &job->run.observer);
		if (spreader.crowded && !was_crowded)
			tell("warning: busy threads share one CPU while another is idle, as the "
			     "worker's CPUs are not load-balanced. Give --spread, or have the "
			     "program pin its threads.");
		session_watch(&job->session);
		reap_orphans(pid);
		if (monotonic_ns() > deadline)
			kill(pid, SIGKILL);
		if (sigtimedwait(&job->signals, &signal, &wait) < 0)
			continue;
		if (should_forward(&signal))
			kill(pid, signal.si_signo);
		if (job->kill_after_ns && (signal.si_signo == SIGTERM || signal.si_signo == SIGINT))
			deadline = MIN(deadline, monotonic_ns() + job->kill_after_ns);
	}
	command_finish(&job->run);
	if (job->kill_after_ns)
		child_end_all(MIN(job->kill_after_ns, MAX(deadline - monotonic_ns(), 0)));
}

static void report_pages(const struct job *job)
{
	auto_notes struct notes parts = {0};
	bool local = true;

	for_each_item(pages, &job->run.pages) {
		notes_add(&parts, "%s on node %d", SIZE_TEXT(pages->bytes), pages->node);
		local = local && cpus_has(job->mems, pages->node);
	}
	auto_free char *list = notes_join(&parts, ", ");

	if (parts.count)
		tell("pages, as last seen: %s (%s).", list,
		     local ? "all on its own node" : "some are remote");
	else
		tell("pages: unavailable, as the command ended too soon or the kernel has no "
		     "numa_maps.");
}

static void report(const struct job *job)
{
	auto_free char *how = child_describe_end(job->run.status);
	auto_notes struct notes notes = {0};
	auto_table struct table table = {0};

	command_explain(&job->run, &notes);
	tell("%s %s after %s on CPU%s %s (isolation: %s): %s migration%s.", job->request.argv[0],
	     how, DURATION_TEXT(job->run.wall_ns), PLURAL(cpus_count(job->cpus)),
	     CPUS_TEXT(job->cpus), isolation_name(job->isolation),
	     COUNT_TEXT(job->run.total.migrations), PLURAL(job->run.total.migrations));
	table_of_threads(&job->run.observer, &job->run.total, false, &table);
	terminal_table(stderr, &table);
	report_pages(job);
	for_each_item(note, &notes)
		tell("note: %s", *note);
}

static int perform(struct job *job, struct error *error)
{
	struct session *session = &job->session;

	if (session_set_up(session, error) < 0)
		return -1;
	if (session->broken)
		return fail(error,
			    "the isolation does not hold: %s. 'quietcore setup' with the same "
			    "layout repairs it.",
			    session->broken);
	job->isolation = session_isolation(session);
	session_step_aside(session, session_is_partitioned(session)
					    ? session->partition.layout.worker
					    : job->cpus);
	tell_warnings(&session->notes);
	if (job->kill_after_ns)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (command_start(&job->run, &job->request, error) < 0)
		return -1;
	supervise(job);
	if (!job->quiet)
		report(job);
	return child_shell_status(job->run.status);
}

static int parse(const struct command *command, char **argv, struct job *job, struct error *error)
{
	const struct option options[] = {
		CHOICE_OPTION("in", "worker|load", &job->in, "the partition (default worker)"),
		TEXT_OPTION("cpus", "LIST", &job->list,
			    "only these of its CPUs; with no partition up, plain affinity"),
		TEXT_OPTION("user", "USER", &job->user, "run as this user"),
		INTEGER_OPTION("fifo", "PRIO", &job->fifo, 1, 99, "run under SCHED_FIFO"),
		FLAG_OPTION("spread", &job->spread,
			    "pin the command's threads to the CPUs in turn"),
		DURATION_OPTION("kill-after", &job->kill_after_ns, 1,
				"for services: kill the command this long after SIGTERM, and leave "
				"none of its processes behind"),
		FLAG_OPTION("quiet", &job->quiet, "no report at exit"),
		ISOLATE_OPTIONS(&job->session),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	job->request.argv = argv;
	return count ?: fail_input(error, "run needs a command, as in: quietcore run -- ./worker");
}

static int run(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(job_free) struct job job = {SESSION_DEFAULTS, .in = "worker"};
	int status = -1;

	if (parse(command, argv, &job, error) > 0 && prepare(&job, error) == 0) {
		block_signals(&job.signals);
		status = leave_session(&job.session, perform(&job, error), error);
	}
	if (status >= 0 && job.session.broken)
		tell("warning: the isolation did not hold to the end: %s.", job.session.broken);
	if (status >= 0)
		return status;
	tell("%s", error->message);
	if (!job.run.launch.exec_failed)
		return EXIT_OWN_FAILURE;
	return error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command command_run = {"run", "-- CMD [ARG...]",
				    "Start a command in a partition, with node-local memory. It "
				    "forwards signals and gives the command's exit status; at exit "
				    "it reports migrations, switches and page placement on stderr.",
				    "sudo quietcore run --isolate own --user nobody -- sleep 1",
				    run};
