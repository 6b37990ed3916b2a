#include "base/alloc.h"
#include "cli/emit.h"
#include "cli/follow.h"
#include "cli/shared_options.h"
#include "explain/explanation.h"
#include "explain/spikes.h"
#include "spec/keys.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)
/* Above the time slices and disk waits that any busy machine has all day. */
#define LOG_THRESHOLD_NS (20 * NS_PER_MS)
#define LEAST_LOG_THRESHOLD_NS (100 * NS_PER_US)
#define DEFAULT_EVERY_NS (60 * NS_PER_S)
#define PID_SEPARATORS " \t\n,"

struct job {
	struct explain_session session;
	struct outputs outputs;
	struct identity identity;
	const char *unit, *container, *vm, *partition, *threads, *spikes_path;
	char **command;
	bool follows;
	int64_t every_ns;
};

static void job_free(struct job *job)
{
	explain_session_free(&job->session);
	outputs_free(&job->outputs);
}

/* Ends argv at "--", and gives what follows it; NULL if there is none. */
static char **split_off_command(char **argv)
{
	for (; *argv; argv++) {
		if (same_text(*argv, "--")) {
			*argv = NULL;
			return argv + 1;
		}
	}
	return NULL;
}

static int prepare_command(struct job *job, struct error *error)
{
	struct launch_request request = {
		.argv = job->command,
		.output_fd = job->outputs.json ? STDERR_FILENO : 0,
		.dies_with_us = true,
	};

	if (!*job->command)
		return fail_input(error, "explain needs a command after --.");
	if (identity_resolve(&job->identity, error) < 0)
		return -1;
	if (identity_is_asked_for(&job->identity))
		request.identity = &job->identity;
	return target_prepare_command(&job->session.target, &request, error);
}

/* Several may come as one word, as from "$(pidof nginx)". */
static int add_processes(struct target *target, const char *operand, struct error *error)
{
	auto_free char *copy = must_copy(operand);
	char *rest;
	char *word = strtok_r(copy, PID_SEPARATORS, &rest);
	pid_t pid;

	if (!word)
		return fail_input(error, "PID: it is empty. Check that the program is running.");
	for (; word; word = strtok_r(NULL, PID_SEPARATORS, &rest)) {
		if (parse_pid(word, &pid, error) < 0)
			return fail_append(
				error, " Put -- before a command, and --unit before a service.");
		if (target_add_process(target, pid, error) < 0)
			return -1;
	}
	return 0;
}

static int find_target(struct job *job, char **operands, int count, struct error *error)
{
	struct target *target = &job->session.target;

	if (!!count + !!job->unit + !!job->container + !!job->vm + !!job->partition +
		    !!job->command !=
	    1)
		return fail_input(error, "explain needs one of: process ids, --unit, --container, "
					 "--vm, --in, or -- and "
					 "a command.");
	if (job->command)
		return prepare_command(job, error);
	if (identity_is_asked_for(&job->identity))
		return fail_input(error, IDENTITY_OPTION_NAMES " are only for a command after --.");
	if (job->unit)
		return target_find_unit(target, job->unit, error);
	if (job->container)
		return target_find_container(target, job->container, error);
	if (job->vm)
		return target_find_vm(target, job->vm, error);
	if (job->partition)
		return target_find_partition(target, job->partition, error);
	for (int i = 0; i < count; i++)
		if (add_processes(target, operands[i], error) < 0)
			return -1;
	return 0;
}

static int check_follow_options(struct job *job, struct error *error)
{
	int64_t *threshold_ns = &job->session.threshold_ns;

	if (*threshold_ns == UNAVAILABLE)
		*threshold_ns = job->follows ? LOG_THRESHOLD_NS : STALL_THRESHOLD_NS;
	if (!job->follows)
		return job->every_ns ? fail_input(error, "--every needs --follow.") : 0;
	if (job->spikes_path)
		return fail_input(error, "--spikes is read when the watch ends, and --follow keeps "
					 "only the last moments. Leave one of them out.");
	if (*threshold_ns < LEAST_LOG_THRESHOLD_NS)
		return fail_input(
			error,
			"--threshold: a log needs at least %s, or every interrupt would be in it.",
			DURATION_TEXT(LEAST_LOG_THRESHOLD_NS));
	job->session.use = FOR_LOG;
	job->session.target.is_for_log = true;
	job->outputs.are_rewritten = true;
	return 0;
}

static int check_options(struct job *job, struct error *error)
{
	if (check_follow_options(job, error) < 0 || outputs_check(&job->outputs, false, error) < 0)
		return -1;
	for_each_item(limit, &job->outputs.limits)
		if (job->follows && !same_text(limit->statistic, "stall"))
			return fail_input(
				error,
				"--limit: a log has no latencies, and so no %s. Write stall=TIME.",
				limit->statistic);
	if (job->threads && words_parse(job->threads, &job->session.patterns, error) < 0)
		return fail_prepend(error, "--threads: ");
	if (!job->spikes_path)
		return 0;
	if (outputs_spare(&job->outputs, job->spikes_path, error) < 0)
		return -1;
	return spike_file_check(job->spikes_path, error);
}

static void announce(const struct explain_session *session)
{
	struct error unmatched;

	if (session->target.argv)
		return;
	tell("watching %s for %s. Ctrl-C ends it sooner.", session->target.name,
	     DURATION_TEXT(session->duration_ns));
	if (explanation_check(session, &unmatched) < 0)
		tell("warning: so far, %s", unmatched.message);
}

/* A bad spikes file does not take the session's result with it. */
static int conclude(struct job *job, struct error *error)
{
	auto_strings struct strings notes = {0};
	struct spikes spikes = {0};
	struct error spikes_error;
	bool has_failed = false;

	if (job->spikes_path)
		has_failed = spike_file_read(job->spikes_path, &job->session, &spikes, &notes,
					     &spikes_error) < 0;
	bool has_spikes = job->spikes_path && !has_failed;
	auto_json *result = explanation_of(&job->session, has_spikes ? &spikes : NULL);

	free(spikes.items);
	thread_table_free(&job->session.threads); /* its memory serves for the text */
	samples_free(&job->session.samples);
	result_add_notes(result, &notes);
	note_interruption(result);
	if (job->spikes_path && outputs_spare(&job->outputs, job->spikes_path, error) < 0)
		return -1;
	int status = emit(&job->outputs, result, error);

	if (!has_failed)
		return status;
	if (status < 0)
		tell("%s", error->message);
	*error = spikes_error;
	return -1;
}

static int explain(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(job_free) struct job job = {.session.threshold_ns = UNAVAILABLE};
	struct explain_session *session = &job.session;
	const struct option options[] = {
		TEXT_OPTION("unit", "UNIT", &job.unit,
			    "a running service or scope, instead of a PID"),
		HOSTED_OPTIONS(&job.container, &job.vm),
		TEXT_OPTION("in", "NAME", &job.partition, "all that is in a partition"),
		DURATION_OPTION("duration", &session->duration_ns, NS_PER_MS,
				"default 10s; for a command, until it ends"),
		FLAG_OPTION("follow", &job.follows,
			    "run until stopped, and log each stall and freeze as it happens"),
		DURATION_OPTION("every", &job.every_ns, 10 * NS_PER_MS,
				"rewrite each --output this often (default 60s)"),
		TEXT_OPTION("threads", "PATTERN", &job.threads,
			    "only the threads with such a name, as in 'match-*,rx'"),
		DURATION_OPTION("threshold", &session->threshold_ns, 0,
				"anything longer is a stall (default 100us; 20ms with --follow)"),
		TEXT_OPTION("spikes", "FILE", &job.spikes_path,
			    "the program's own slow moments: a table of start_ns, length_ns and "
			    "perhaps tid, read when the watch ends"),
		FLAG_OPTION(
			"faults", &session->times_faults,
			"time each page fault, which slows every program's; --spikes implies it"),
		IDENTITY_OPTIONS(&job.identity, "the command"),
		OUTPUT_OPTIONS(&job.outputs),
		{0},
	};

	job.command = split_off_command(argv);
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (check_options(&job, error) < 0)
		return -1;
	if (find_target(&job, argv, count, error) < 0)
		return -1;
	if (!session->duration_ns)
		session->duration_ns = job.command || job.follows ? INT64_MAX : DEFAULT_DURATION_NS;
	session->expects_spikes = job.spikes_path != NULL;
	session->times_faults |= session->expects_spikes;
	interrupts_catch();
	if (job.follows)
		return follow(session, &job.outputs, job.every_ns ?: DEFAULT_EVERY_NS, error);
	if (explain_session_begin(session, error) < 0)
		return -1;
	announce(session);
	while (!interrupted() && explain_session_continue(session))
		continue;
	explain_session_end(session);
	if (explanation_check(session, error) < 0)
		return -1;
	return conclude(&job, error);
}

const struct command command_explain = {
	"explain", "[PID... | -- COMMAND...]",
	"Say what freezes or stalls a running program, and where in its code. It also says whether "
	"isolation would help, and "
	"changes nothing. "
	"Without root it gives only what /proc has.",
	"sudo quietcore explain --unit redis-server --duration 30s", explain};
