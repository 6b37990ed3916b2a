#include "base/alloc.h"
#include "base/text.h"
#include "cli/emit.h"
#include "cli/identity_options.h"
#include "cli/live.h"
#include "cli/seats.h"
#include "experiment/commands.h"

#define DEFAULT_WARM_UPS 2

struct job {
	struct session session;
	struct outputs outputs;
	struct seats seats;
	struct identity identity;
	struct commands_plan plan;
	struct commands_timing timing;
};

static void job_free(struct job *job)
{
	session_free(&job->session);
	outputs_free(&job->outputs);
	seats_free(&job->seats);
	commands_timing_free(&job->timing);
}

static int take_commands(struct job *job, char **operands, int count, struct error *error)
{
	if (count != COMMAND_SIDES)
		return fail_input(error,
				  "compare needs two commands, each in quotes, and was given %d. "
				  "For example: quietcore compare 'old --flag' 'new --flag'",
				  count);
	for (size_t side = 0; side < COMMAND_SIDES; side++) {
		if (!operands[side][strspn(operands[side], " \t\n")])
			return fail_input(error, "command %c is empty.", "AB"[side]);
		job->plan.commands[side] = operands[side];
	}
	return 0;
}

static int prepare(struct job *job, struct error *error)
{
	if (identity_resolve(&job->identity, error) < 0)
		return -1;
	if (outputs_check(&job->outputs, false, error) < 0)
		return -1;
	if (seats_choose(&job->seats, &job->session, error) < 0)
		return -1;
	job->plan.binding = job->seats.binding;
	job->plan.identity = &job->identity;
	return 0;
}

/* It is someone else's text, and is kept from acting on the terminal. */
static void show_output(const struct stopwatch *stopwatch)
{
	auto_free char *text = must_alloc(stopwatch->output_size + 1, 1);

	for (size_t i = 0; i < stopwatch->output_size; i++)
		text[i] = (char)(stopwatch->output[i] ?: ' ');
	if (stopwatch->output_is_cut)
		tell("the end of the failed command's output:");
	for_each_line(line, text) {
		auto_free char *printable = must(text_printable(line));

		fprintf(stderr, "%s\n", printable);
	}
}

static int perform(void *context, struct error *error)
{
	struct job *job = context;
	struct live live = {.session = &job->session};
	struct progress progress = live_progress(&live);

	if (session_set_up(&job->session, error) < 0)
		return -1;
	session_step_aside(&job->session, job->seats.cpus);
	int status = commands_time(&job->plan, &progress, &job->timing, error);

	live_clear(&live);
	if (job->timing.command_failed)
		show_output(&job->timing.stopwatch);
	return status;
}

static json_t *make_result(void *context)
{
	struct job *job = context;
	const struct commands_plan *plan = &job->plan;
	json_t *result = result_new("compare");

	result_put_setting(result, "cpus", json_cpus(job->seats.cpus));
	result_put_setting(result, "runs", json_count(plan->runs ?: UNAVAILABLE));
	result_put_setting(result, "budget_ns", json_count(plan->budget_ns ?: UNAVAILABLE));
	result_put_setting(result, "warmup", json_count(plan->warm_ups));
	result_put_setting(result, "prepare", json_text(plan->prepare));
	result_put_setting(result, "user", json_text(job->identity.user_text));
	result_add_commands(result, plan, &job->timing, &job->session.notes);
	result_describe_seats(result, &job->seats, &job->session);
	return result;
}

static int compare(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(job_free) struct job job = {SESSION_DEFAULTS, .plan.warm_ups = DEFAULT_WARM_UPS};
	const struct option options[] = {
		INTEGER_OPTION("runs", "N", &job.plan.runs, 1, MOST_RUNS,
			       "of each command (default: until the ratio is known to about 1%)"),
		DURATION_OPTION("budget", &job.plan.budget_ns, NS_PER_MS,
				"start no more pairs after this long (default: 8s and at least 10 "
				"pairs; no limit with --runs)"),
		INTEGER_OPTION("warmup", "N", &job.plan.warm_ups, 0, MOST_RUNS,
			       "untimed runs of each command first (default 2)"),
		TEXT_OPTION("prepare", "CMD", &job.plan.prepare,
			    "run this before each run, untimed"),
		TEXT_OPTION("cpus", "LIST", &job.session.cpus,
			    "the commands' CPUs (default: the partition's, or one core)"),
		MAX_CHANGE_OPTION(&job.outputs),
		IDENTITY_OPTIONS(&job.identity, "the commands"),
		OUTPUT_OPTIONS(&job.outputs),
		SESSION_OPTIONS(&job.session),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	if (take_commands(&job, argv, count, error) < 0)
		return -1;
	if (prepare(&job, error) < 0)
		return -1;
	return perform_and_emit(&job.session, &job.outputs, perform, make_result, &job, error);
}

const struct command command_compare = {
	"compare", "CMD_A CMD_B",
	"Find whether one shell command is slower than another. They run in shuffled pairs, "
	"inside a partition if one is up, and otherwise pinned.",
	"quietcore compare --max-change 5% 'sleep 0.02' 'sleep 0.01'", compare};
