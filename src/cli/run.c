#include "base/alloc.h"
#include "base/process.h"
#include "cli/emit.h"
#include "cli/shared_options.h"
#include "cli/thread_counts.h"
#include "measure/measure.h"
#include "measure/supervisor.h"
#include "session/cpu_choice.h"
#include "session/session.h"
#include "session/spreading.h"

/* As env(1) has them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct job {
	struct session session;
	const char *if_broken;
	bool told_of_break;
	int64_t fifo;
	bool exec, quiet, no_spread;
	struct entry_request entry;
	struct spreading spreading;
	struct cpu_choice choice;
	enum isolation isolation;
	struct identity identity;
	struct launch_request request;
	struct supervisor supervisor;
};

static void job_free(struct job *job)
{
	session_free(&job->session);
	cpu_choice_free(&job->choice);
	supervisor_free(&job->supervisor);
}

static int prepare(struct job *job, struct error *error)
{
	if (session_choose_partition(&job->session, error) < 0)
		return -1;
	if (identity_resolve(&job->identity, error) < 0)
		return -1;
	job->entry.spreads = !job->no_spread && spreading_is_needed(&job->session);
	if (cpu_choice_for_command(&job->choice, &job->session, &job->entry, error) < 0)
		return -1;
	job->request.binding = job->choice.binding;
	job->request.fifo = (int)job->fifo;
	job->request.identity = &job->identity;
	if (job->fifo)
		rt_limit_explain(rt_limit_read("", job->choice.cpus), &job->session.notes);
	return 0;
}

static void report_census(const struct job *job)
{
	auto_strings struct strings parts = {0};
	bool local = true;

	for_each_item(pages, &job->supervisor.run.pages) {
		strings_add(&parts, "%s on node %d", SIZE_TEXT(pages->bytes), pages->node);
		local = local && cpus_has(job->choice.mems, pages->node);
	}
	auto_free char *list = strings_join(&parts, ", ");

	if (parts.count)
		tell("pages, as last seen: %s (%s).", list,
		     local ? "all on its own node" : "some are remote");
	else
		tell("pages: unavailable, as the command ended too soon or the kernel has no "
		     "numa_maps.");
}

static void report_pages(const struct job *job)
{
	const struct supervisor *supervisor = &job->supervisor;

	if (supervisor->run.counts_pages)
		report_census(job);
	else if (supervisor->run.launch.shortfall.bind_cause || supervisor->escape.account)
		tell("pages: not counted; --pages counts them.");
	else
		tell("pages: its memory policy put new ones on node%s %s%s; --pages counts them.",
		     PLURAL(cpus_count(job->choice.mems)), CPUS_TEXT(job->choice.mems),
		     job->request.binding.binds_memory ? "" : " while there was room");
}

static char *describe_place(const struct job *job)
{
	const char *escape = job->supervisor.escape.account;

	if (escape)
		return must_format(", but %s. In the processes that were seen", escape);
	return must_format(" on CPU%s %s (isolation: %s)", PLURAL(cpus_count(job->choice.cpus)),
			   CPUS_TEXT(job->choice.cpus), isolation_name(job->isolation));
}

static void report(const struct job *job)
{
	const struct command_run *run = &job->supervisor.run;
	auto_free char *how = child_describe_end(run->status);
	auto_free char *place = describe_place(job);
	auto_strings struct strings notes = {0};
	auto_table struct table table = {0};
	struct screen screen = open_screen(stderr);

	tell("%s %s after %s%s: %s migration%s.", job->request.argv[0], how,
	     DURATION_TEXT(run->wall_ns), place, COUNT_TEXT(run->total.migrations),
	     PLURAL(run->total.migrations));
	report_pages(job);
	command_add_notes(run, &notes);
	for_each_item(note, &notes)
		if (screen.verbose || !note_is_for_the_record(*note))
			tell("note: %s", *note);
	table_of_polled_threads(&run->poller, &run->total, false, &table);
	screen_table(&screen, &table);
}

static void warn(const char *text)
{
	tell("warning: %s", text);
}

static void tell_of_break(struct job *job)
{
	if (!job->session.broken || job->told_of_break)
		return;
	tell("warning: the isolation no longer holds: %s.", job->session.broken);
	job->told_of_break = true;
}

static void poll_isolation(void *context)
{
	struct job *job = context;

	session_poll(&job->session);
	tell_of_break(job);
	if (job->entry.spreads && !job->supervisor.spread)
		spreading_update(&job->spreading, &job->supervisor.run.poller);
}

static bool partition_is_gone(void *context)
{
	struct job *job = context;

	session_check(&job->session);
	return job->session.torn_down;
}

/* By default a service starts whatever happens: noise is better than an outage. */
static int deal_with_break(struct job *job, struct error *error)
{
	struct session *session = &job->session;
	auto_free char *cause = must_copy(session->broken);
	struct error failure;

	if (same_text(job->if_broken, "refuse"))
		return fail(error,
			    "the isolation does not hold: %s. 'sudo quietcore repair' mends it.",
			    cause);
	if (!same_text(job->if_broken, "warn")) {
		if (session_repair(session, &failure) == 0) {
			tell("repaired the isolation first: %s.", cause);
			return 0;
		}
		tell("warning: the repair failed: %s", failure.message);
	}
	tell("warning: starting although the isolation does not hold: %s.", cause);
	job->told_of_break = true;
	return 0;
}

static int perform(struct job *job, struct error *error)
{
	struct session *session = &job->session;
	const struct partition *partition = session->worker;
	struct supervisor *supervisor = &job->supervisor;

	if (session_set_up(session, error) < 0)
		return -1;
	if (session->broken && deal_with_break(job, error) < 0)
		return -1;
	job->isolation = session_isolation(session);
	/* A load may have all of housekeeping's CPUs, and does not mind us there. */
	if (!job->exec && !(partition && partition_is_load(partition)))
		session_avoid_cpus(session, partition ? partition->cpus : job->choice.cpus);
	tell_warnings(&session->notes);
	strings_free(&session->notes);
	supervisor->cpus = job->choice.cpus;
	supervisor->partitioned = partition != NULL;
	job->spreading.session = session;
	job->spreading.pin = job->request.binding.cpus;
	supervisor->partition_is_gone = partition_is_gone;
	supervisor->warn = warn;
	supervisor->on_poll = poll_isolation;
	supervisor->context = job;
	if (job->exec)
		return supervisor_exec(supervisor, &job->request, error);
	if (supervisor_run(supervisor, &job->request, error) < 0)
		return -1;
	spreading_end(&job->spreading);
	tell_warnings(&session->notes);
	if (!job->quiet)
		report(job);
	return child_shell_status(supervisor->run.status);
}

/* The first option given that needs us to stay, or NULL. */
static const char *supervised_option(const struct job *job)
{
	if (job->session.isolate)
		return "--isolate";
	if (job->supervisor.spread)
		return "--spread";
	if (job->supervisor.kill_after_ns)
		return "--kill-after";
	if (job->supervisor.run.counts_pages)
		return "--pages";
	return NULL;
}

static int parse(const struct command *command, char **argv, struct job *job, struct error *error)
{
	const struct option options[] = {
		TEXT_OPTION("cpus", "LIST", &job->session.cpus,
			    "only these of its CPUs; with no partition up, plain affinity"),
		IDENTITY_OPTIONS(&job->identity, "the command"),
		FLAG_OPTION("keep-fds", &job->identity.keeps_descriptors,
			    "with --user, pass on every open descriptor"),
		INTEGER_OPTION("fifo", "PRIO", &job->fifo, 1, 99, "run under SCHED_FIFO"),
		FLAG_OPTION("spread", &job->supervisor.spread,
			    "pin the command's threads over the CPUs, except those it pins itself"),
		FLAG_OPTION("no-spread", &job->no_spread,
			    "let its threads wait for one CPU while another is idle"),
		DURATION_OPTION("kill-after", &job->supervisor.kill_after_ns, 1,
				"for services: kill the command this long after SIGTERM, and leave "
				"none of its processes behind"),
		FLAG_OPTION("pages", &job->supervisor.run.counts_pages,
			    "count its pages on each node as it runs, which can stall it"),
		FLAG_OPTION("exec", &job->exec, "become the command: no supervisor, and no report"),
		CHOICE_OPTION("if-broken", "repair|warn|refuse", &job->if_broken,
			      "where the isolation does not hold (default repair)"),
		FLAG_OPTION("quiet", &job->quiet, "no report at exit"),
		SESSION_OPTIONS(&job->session),
		FLAG_OPTION("leave-cgroup", &job->entry.leaves_cgroup,
			    "start it even from a unit whose limits it would escape"),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (count == 0)
		return fail_input(error, "run needs a command, as in: quietcore run -- ./worker");
	const char *supervised = supervised_option(job);

	if (job->no_spread && job->supervisor.spread)
		return fail_input(error, "give either --spread or --no-spread.");
	if (job->exec && supervised)
		return fail_input(
			error,
			"--exec leaves no supervisor, which %s needs. Give only one of them.",
			supervised);
	if (job->exec && session_asks_for_lease(&job->session) && job->identity.user_text &&
	    !job->identity.keeps_descriptors)
		return fail_input(error,
				  "with --exec, a descriptor holds the cores, and --user would "
				  "close it. Leave --exec out, or give --keep-fds.");
	job->session.will_exec = job->exec;
	job->request.argv = argv;
	return 0;
}

static int start(const struct command *command, char **argv, struct job *job, struct error *error)
{
	if (parse(command, argv, job, error) < 0)
		return -1;
	/* Cores are held by the process that the user sees, and partitions by the one that stays.
	 */
	bool leases = session_asks_for_lease(&job->session);

	if (!leases && supervisor_begin(&job->supervisor, error) < 0)
		return -1;
	if (prepare(job, error) < 0)
		return -1;
	job->supervisor.is_job = job->session.lease && !job->exec;
	if (leases && supervisor_begin(&job->supervisor, error) < 0)
		return -1;
	/* From here a signal must wait, for the command or for the teardown. */
	if (!job->exec)
		relay_hold_signals();
	int status = perform(job, error);

	return leave_session(&job->session, status, error);
}

static int run(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(job_free) struct job job = {.session = SESSION_DEFAULTS};

	job.session.checks_intruders = true;
	job.session.may_lease = true;
	job.session.announce = tell_line;
	int status = start(command, argv, &job, error);

	if (status >= 0) {
		tell_of_break(&job);
		child_share_interrupt(job.supervisor.run.status);
		return status;
	}
	tell("%s", error->message);
	if (!job.supervisor.run.launch.exec_failed)
		return EXIT_OWN_FAILURE;
	return error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command command_run = {"run", "-- CMD [ARG...]",
				    "Start a command in a partition, with local memory. It "
				    "forwards signals and gives the command's exit status; at exit "
				    "it reports migrations and switches on stderr.",
				    "sudo quietcore run --isolate own --user nobody -- sleep 1",
				    run};
