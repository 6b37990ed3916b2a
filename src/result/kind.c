#include "result/kind.h"

#include "result/verdict/verdict.h"

/* Users have saved these names, so none may change or go. */
static const struct kind kinds[] = {
	/* measure, and the library */
	{.name = "spin", .samples_were = "passes of the loop took"},
	{.name = "wake", .samples_were = "wake-ups were late by"},
	{.name = "work", .samples_were = "units of work took"},
	{.name = "recording"},

	/* The other commands */
	{
		.name = "explain",
		.axis = "from wake-up to running",
		.say = say_explanation,
		.naming = NAMED_AFTER_THREAD,
		.hides_cpu_map = true,
	},
	{
		.name = "migrate",
		.title = "Time of a trial",
		.axis = "time of a trial",
		.say = say_migration,
		.tables = TABLES_OF_EXPERIMENT,
		.has_trials = true,
	},
	{
		.name = "placement",
		.say = say_placement,
		.ratios = RATIOS_UNPLOTTED,
		.tables = TABLES_OF_EXPERIMENT,
	},
	{
		.name = "adopt-trial",
		.title = "Time lost in a second, by trial",
		.axis = "time lost in a second",
		.say = say_trial,
		.is_bad = trial_is_bad,
		.ratios = RATIOS_OF_TRIAL,
		.tables = TABLES_OF_TRIAL,
		.exports = EXPORTS_TRIAL,
	},
	{
		.name = "tune",
		.say = say_tunes,
		.tables = TABLES_OF_TUNES,
		.exports = EXPORTS_TUNES,
	},
	{
		.name = "compare",
		.title = "Wall time of a run",
		.axis = "wall time of a run",
		.say = say_commands,
		.naming = NAMED_AFTER_COMMAND,
		.ratios = RATIOS_OF_PAIRS,
		.tables = TABLES_OF_COMMANDS,
		.exports = EXPORTS_COMMANDS,
	},
	{
		.name = "report",
		.say = say_comparison,
		.holds_files = true,
		.tables = TABLES_OF_FILES,
	},
	/* Not a result, but --output takes it. */
	{.name = "status", .exports = EXPORTS_STATUS},

	/* Other tools' files */
	{.name = "samples", .naming = NAMED_AFTER_FILE},
	{.name = "counts", .naming = NAMED_AFTER_FILE},
	{.name = "hgrm", .naming = NAMED_AFTER_FILE},
	{.name = "hlog", .naming = NAMED_AFTER_FILE},
	{.name = "sockperf", .naming = NAMED_AFTER_FILE},
	{.name = "cyclictest"},
	{.name = "oslat"},
	{.name = "jitterdebugger"},
	{.name = "rtla"},
	{
		.name = "hyperfine",
		.axis = "wall time of a run",
		.naming = NAMED_LIKE_HYPERFINE,
		.compares_own_series = true,
	},
	{.name = "benchmark", .title = "Time of an iteration", .axis = "time of an iteration"},
};

struct kind kind_of(const json_t *result)
{
	const char *name = json_get_text(result, "kind");
	struct kind kind = {0};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (same_text(kinds[i].name, name))
			kind = kinds[i];
	kind.title = kind.title ?: "Latency";
	kind.axis = kind.axis ?: "latency";
	kind.samples_were = kind.samples_were ?: "samples were";
	return kind;
}

bool are_of_one_kind(const json_t *result, const json_t *other)
{
	return same_text(json_get_text(result, "kind"), json_get_text(other, "kind"));
}
