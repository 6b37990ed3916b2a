/* experiment migrate, placement, tune and adopt. */
#include "base/alloc.h"
#include "base/shell.h"
#include "cli/emit.h"
#include "experiment/adopt.h"
#include "experiment/migrate.h"
#include "experiment/placement.h"
#include "experiment/tune.h"
#include "result/percentile.h"

#include <math.h>

static int check_migrate_options(const struct migrate_job *job, struct error *error)
{
	if (job->bytes % CACHE_LINE_BYTES)
		return fail_input(error, "--size must be a multiple of %d bytes.",
				  CACHE_LINE_BYTES);
	if (job->bytes > sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE))
		return fail_input(error, "--size is over half of this machine's memory.");
	if (job->sweep && job->mode)
		return fail_input(error, "--sweep and --mode do not go together.");
	if (job->plan.interval >= job->plan.passes && !same_text(job->mode, "pinned"))
		return fail_input(error,
				  "--interval must be below --passes, or there would be no move.");
	return 0;
}

static int migrate(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(migrate_job_free)
	struct migrate_job job = {SESSION_DEFAULTS, .budget_ns = 30 * NS_PER_S,
				  .plan = {.passes = 4000, .interval = 50}};
	auto_outputs struct outputs outputs = {0};
	const struct option options[] = {
		SIZE_OPTION("size", &job.bytes, CACHE_LINE_BYTES, 65536 * MIB,
			    "of the array (default 256K); with --sweep, the largest"),
		INTEGER_OPTION("passes", "N", &job.plan.passes, 1, 1000000000,
			       "in a trial (default 4000)"),
		INTEGER_OPTION("interval", "N", &job.plan.interval, 1, 1000000000,
			       "passes between moves (default 50)"),
		TEXT_OPTION("cpus", "A,B", &job.session.cpus,
			    "the pair (default: two physical cores); with --sweep, any list to "
			    "take pairs from"),
		CHOICE_OPTION("pattern", "sequential|chase", &job.pattern,
			      "chase defeats the prefetcher, and is the default of --sweep"),
		CHOICE_OPTION("mode", "pinned|migrating|control", &job.mode,
			      "one trial of one side, as for perf stat; control compares pinned "
			      "with pinned"),
		FLAG_OPTION("sweep", &job.sweep,
			    "every size, for each kind of pair, and remote memory"),
		DURATION_OPTION("budget", &job.budget_ns, NS_PER_MS,
				"start no more trials after this long (default 30s)"),
		OUTPUT_OPTIONS(&outputs),
		SESSION_OPTIONS(&job.session),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	if (check_migrate_options(&job, error) < 0)
		return -1;
	return perform_and_emit(&migrate_work, &job, &job.session, &outputs, error);
}

const struct command command_migrate = {
	"experiment migrate", NULL,
	"Find what changing core costs. Pinned and migrating trials are paired until their ratio "
	"is known to within 10%.",
	"quietcore experiment migrate --pattern chase --size 16K", migrate};

/* A user's own worker and load. */
#define PROGRAM_OPTIONS(programs)                                                                  \
	TEXT_OPTION("worker", "CMD", &(programs)->worker_command,                                  \
		    "your own worker, run once a turn; it prints its samples, or else its wall "   \
		    "time is the sample"),                                                         \
		TEXT_OPTION("samples-from", "FILE", &(programs)->samples_path,                     \
			    "the file that your worker writes its samples to"),                    \
		TEXT_OPTION("load", "CMD", &(programs)->load_command,                              \
			    "your own load, started again whenever it finishes")

#define MORE_PROGRAM_OPTIONS(programs, words)                                                      \
	READ_OPTIONS(words), IDENTITY_OPTIONS(&(programs)->identity, "your worker and load")

static int check_programs(struct programs *programs, const struct read_words *words,
			  struct error *error)
{
	bool reads_samples = programs->samples_path || words->unit || words->column || words->rows;
	bool has_own = programs->worker_command || programs->load_command;

	if (!programs->worker_command && reads_samples)
		return fail_input(error,
				  "--samples-from, --unit, --column and --rows need --worker.");
	if (!has_own && identity_is_asked_for(&programs->identity))
		return fail_input(error, IDENTITY_OPTION_NAMES " need --worker or --load.");
	programs->reading = read_options_of(words);
	return identity_resolve(&programs->identity, error);
}

static int placement(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(placement_job_free)
	struct placement_job job = {SESSION_DEFAULTS, .plan.rounds = 4, .samples = 10000,
				    .duration_ns = 9 * NS_PER_S};
	auto_outputs struct outputs outputs = {0};
	struct read_words words = {0};
	const struct option options[] = {
		TEXT_OPTION("cpus", "LIST", &job.session.cpus,
			    "the CPUs to use (default: up to four); the worker gets the last"),
		INTEGER_OPTION("rounds", "N", &job.plan.rounds, 1, 1000,
			       "turns of each scenario (default 4)"),
		INTEGER_OPTION("samples", "N", &job.samples, 1, INT32_MAX,
			       "units of work in each scenario (default 10000)"),
		DURATION_OPTION("duration", &job.duration_ns, 10 * NS_PER_MS,
				"the most time for each scenario (default 9s)"),
		PROGRAM_OPTIONS(&job.programs),
		OUTPUT_OPTIONS(&outputs),
		SESSION_OPTIONS(&job.session),
		MORE_PROGRAM_OPTIONS(&job.programs, &words),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	if (check_programs(&job.programs, &words, error) < 0)
		return -1;
	return perform_and_emit(&placement_work, &job, &job.session, &outputs, error);
}

const struct command command_placement = {
	"experiment placement", NULL,
	"Find what a CPU of its own gains and costs. A worker runs beside a load: free, sharing "
	"one CPU, with that CPU to itself, and in the partitions if there are any.",
	"quietcore experiment placement --duration 2s --output placement.html", placement};

static int check_tune_options(const struct tune_job *job, struct error *error)
{
	const char *statistic = job->statistic;
	bool is_named = same_text(statistic, "mean") || same_text(statistic, "max");

	if (!is_named && isnan(percentile_of_name(statistic)))
		return fail_input(
			error, "--statistic: '%.60s' is not mean, max or a percentile such as p99.",
			statistic);
	if (job->programs.worker_command && (job->mode || job->duration_ns))
		return fail_input(error, "--measure and --duration are for the built-in worker. "
					 "Yours runs once in each trial.");
	return 0;
}

static int tune(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(tune_job_free)
	struct tune_job job = {SESSION_DEFAULTS, .rounds_wanted = 12, .statistic = "p99"};
	auto_outputs struct outputs outputs = {0};
	struct read_words words = {0};
	const struct option options[] = {
		TEXT_OPTION("tune", "NAME,...", &job.names,
			    "the tunes to try (default: all, which leaves out the drastic ones)"),
		INTEGER_OPTION("rounds", "N", &job.rounds_wanted, FEWEST_PAIRS, 1000,
			       "trials of each tune (default 12)"),
		TEXT_OPTION("statistic", "STAT", &job.statistic,
			    "what a trial is judged by: mean, max or a percentile (default p99)"),
		CHOICE_OPTION("measure", "wake|work", &job.mode,
			      "the built-in worker (default wake)"),
		DURATION_OPTION("duration", &job.duration_ns, 10 * NS_PER_MS,
				"of each of its trials (default 500ms)"),
		PROGRAM_OPTIONS(&job.programs),
		OUTPUT_OPTIONS(&outputs),
		MORE_OPTIONS,
		MORE_PROGRAM_OPTIONS(&job.programs, &words),
		CHOICE_OPTION("isolate", "machine", &job.session.isolate,
			      "implied: it always sets up partitions of its own"),
		LAYOUT_OPTIONS(&job.session.flags),
		FLAG_OPTION("shrink-others", &job.session.flags.shrink_others,
			    "narrow cgroups that claim the CPUs meanwhile"),
		{0},
	};

	if (options_parse(command, options, argv, error) < 0)
		return -1;
	if (check_tune_options(&job, error) < 0)
		return -1;
	if (check_programs(&job.programs, &words, error) < 0)
		return -1;
	return perform_and_emit(&tune_work, &job, &job.session, &outputs, error);
}

const struct command command_tune = {
	"experiment tune", NULL,
	"Find which tunes help on this machine. It sets up partitions of its own, switches each "
	"tune on and off under load, and puts the machine back.",
	"sudo quietcore experiment tune --tune all,compaction", tune};

static void add_option(struct strings *words, const char *name, const char *value)
{
	auto_free char *word = value ? shell_word(value) : NULL;

	if (word)
		strings_add(words, "--%s %s", name, word);
}

/* The command that makes the same partition for good. */
static char *adopt_command_for(const struct adopt_request *program, const struct option *options)
{
	auto_strings struct strings words = {0};
	const struct spec_flags *flags = &program->flags;

	strings_add(&words, "sudo quietcore adopt");
	if (program->pid)
		strings_add(&words, "%d", program->pid);
	for (const struct option *option = options; option->name; option++) {
		size_t offset = (size_t)((const char *)option->target - (const char *)program);
		const int64_t *number = option->target;

		/* --cpus and --worker-cpus are one. */
		if (offset >= sizeof(*program) || same_text(option->name, "worker-cpus"))
			continue;
		if (option->type == OPTION_TEXT || option->type == OPTION_CHOICE)
			add_option(&words, option->name, *(const char *const *)option->target);
		if (option->type == OPTION_FLAG && *(const bool *)option->target)
			strings_add(&words, "--%s", option->name);
		if (option->type == OPTION_INTEGER && *number >= option->lowest)
			strings_add(&words, "--%s %" PRId64, option->name, *number);
	}
	if (flags->cores || flags->cores_percent)
		strings_add(&words, "--cores %" PRId64 "%s", flags->cores ?: flags->cores_percent,
			    flags->cores ? "" : "%");
	return strings_join(&words, " ");
}

static int check_trial_options(struct adopt_job *job, struct error *error)
{
	if (!job->probe && (job->metric_text || identity_is_asked_for(&job->identity)))
		return fail_input(error, "--metric, " IDENTITY_OPTION_NAMES " need --probe.");
	if (job->probe && !job->probe[strspn(job->probe, " \t\n")])
		return fail_input(error, "--probe: the command is empty.");
	if (job->keeps && job->is_control)
		return fail_input(error, "--control makes no partition to --keep.");
	if (job->metric_text && metric_compile(&job->metric, job->metric_text, error) < 0)
		return fail_prepend(error, "--metric: ");
	job->has_metric = job->metric_text != NULL;
	return identity_resolve(&job->identity, error);
}

static int trial(const struct command *command, char **argv, struct error *error)
{
	CLEANUP(adopt_job_free)
	struct adopt_job job = {SESSION_DEFAULTS, .program.flags = SPEC_FLAGS_DEFAULTS,
				.threshold_ns = STALL_THRESHOLD_NS};
	auto_outputs struct outputs outputs = {0};
	const struct option options[] = {
		ADOPT_TARGET_OPTIONS(&job.program),
		TEXT_OPTION("probe", "CMD", &job.probe,
			    "your own client, whose run time is compared too"),
		TEXT_OPTION("metric", "REGEX", &job.metric_text,
			    "or the figures that its first group finds in the probe's output; less "
			    "is better"),
		DURATION_OPTION(
			"budget", &job.budget_ns, NS_PER_S,
			"for the rounds (default 30s); longer only if an answer needs more"),
		FLAG_OPTION("keep", &job.keeps, "leave the partition up if it helps"),
		WORKER_OPTIONS(&job.program.flags),
		OUTPUT_OPTIONS(&outputs),
		MORE_OPTIONS,
		ADOPT_LAYOUT_OPTIONS(&job.program),
		MACHINE_OPTIONS(&job.program.flags),
		DURATION_OPTION("threshold", &job.threshold_ns, 0,
				"anything longer is a stall (default 100us)"),
		FLAG_OPTION("control", &job.is_control,
			    "leave both sides free, to see the noise; it changes nothing"),
		IDENTITY_OPTIONS(&job.identity, "the probe"),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count < 0 || adopt_target_parse(argv, count, &job.program, error) < 0)
		return -1;
	if (check_trial_options(&job, error) < 0)
		return -1;
	auto_free char *adopt_command = adopt_command_for(&job.program, options);

	job.command = adopt_command;
	int status = perform_and_emit(&adopt_work, &job, &job.session, &outputs, error);

	if (job.probe_failed)
		show_failed_output(&job.timer);
	return status;
}

const struct command command_trial = {
	"experiment adopt", "[PID]",
	"Find whether isolation helps a running program. It gives the program a partition on and "
	"off in shuffled rounds, measures the time that it loses and what it gets done, and puts "
	"the machine back. It needs root.",
	"sudo quietcore experiment adopt --unit redis-server --cores 1", trial};
