#include "experiment/compare.h"
#include "base/text.h"
#include "cli/emit.h"

#define DEFAULT_WARM_UPS 2

static bool is_blank(const char *text)
{
	return !text[strspn(text, " \t\n")];
}

static int take_commands(struct compare_job *job, char **operands, int count, struct error *error)
{
	struct commands_plan *plan = &job->plan;

	if (count < 1 || count > MOST_SIDES)
		return fail_input(
			error,
			"compare needs one or two commands, each in quotes, and was given %d. "
			"For example: quietcore compare 'old --flag' 'new --flag'",
			count);
	plan->sides = (size_t)count;
	if (job->prepares.count > plan->sides)
		return fail_input(
			error,
			"--prepare is given %zu times. Give it once, or once for each command.",
			job->prepares.count);
	if (job->names.count && job->names.count != plan->sides)
		return fail_input(error, "--name: give one for each command, in their order.");
	if (plan->sides == 1 && plan->is_gate)
		return fail_input(error,
				  "--max-change needs two commands. To hold one against a "
				  "baseline, save each with --output, and give both files to "
				  "'quietcore report --max-change'.");
	for (size_t side = 0; side < plan->sides; side++) {
		if (is_blank(operands[side]))
			return fail_input(error, "command %c is empty.", "AB"[side]);
		plan->commands[side] = operands[side];
		if (job->prepares.count)
			plan->prepares[side] = job->prepares.items[side % job->prepares.count];
		if (job->names.count)
			plan->names[side] = text_trim(job->names.items[side]);
		if (job->names.count && !*plan->names[side])
			return fail_input(error, "--name: a name cannot be empty.");
	}
	if (same_text(plan->names[0], plan->names[1]))
		return fail_input(error, "--name: give the two commands different names.");
	return 0;
}

static int compile_metric(struct compare_job *job, struct error *error)
{
	if (!job->metric_text)
		return 0;
	if (metric_compile(&job->metric, job->metric_text, error) < 0)
		return fail_prepend(error, "--metric: ");
	job->plan.metric = &job->metric;
	return 0;
}

static int compare(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(compare_job_free)
	struct compare_job job = {SESSION_DEFAULTS, .plan.warm_ups = DEFAULT_WARM_UPS};
	auto_outputs struct outputs outputs = {0};
	const struct option options[] = {
		INTEGER_OPTION("runs", "N", &job.plan.runs, 1, MOST_RUNS,
			       "of each command (default: until the ratio is known to about 1%)"),
		DURATION_OPTION("budget", &job.plan.budget_ns, NS_PER_MS,
				"start no more pairs after this long (default: 8s and at least 10 "
				"pairs; no limit with --runs)"),
		INTEGER_OPTION("warmup", "N", &job.plan.warm_ups, 0, MOST_RUNS,
			       "untimed runs of each command first (default 2)"),
		LIST_OPTION(
			"prepare", "CMD", &job.prepares,
			"run this before each run, untimed; one for all, or one for each command"),
		LIST_OPTION("name", "NAME", &job.names, "what to call a command; one for each"),
		TEXT_OPTION("metric", "REGEX", &job.metric_text,
			    "compare the figures that its first group finds in the output; less is "
			    "better"),
		TEXT_OPTION("cpus", "LIST", &job.session.cpus,
			    "the commands' CPUs (default: the caller's)"),
		MAX_CHANGE_OPTIONS(&outputs),
		OUTPUT_OPTIONS(&outputs),
		TEXT_OPTION("in", "NAME", &job.session.in, "run them in this partition"),
		ISOLATE_OPTION(&job.session),
		MORE_OPTIONS,
		IDENTITY_OPTIONS(&job.identity, "the commands"),
		SETUP_OPTIONS(&job.session.flags),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0)
		return -1;
	job.plan.is_gate = outputs.max_change_text != NULL;
	if (take_commands(&job, argv, count, error) < 0)
		return -1;
	if (compile_metric(&job, error) < 0)
		return -1;
	if (identity_resolve(&job.identity, error) < 0)
		return -1;
	int status = perform_and_emit(&compare_work, &job, &job.session, &outputs, error);

	if (job.timing.command_failed)
		show_failed_output(&job.timing.timer);
	return status;
}

const struct command command_compare = {
	"compare", "CMD_A [CMD_B]",
	"Find whether one shell command is slower than another. They run in shuffled pairs, "
	"on the caller's CPUs. One command alone gives a baseline for report.",
	"quietcore compare --max-change 5% 'sleep 0.02' 'sleep 0.01'", compare};
