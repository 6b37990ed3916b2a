/* What hyperfine --export-json writes: a series for each command. */
#include "base/alloc.h"
#include "base/units.h"
#include "import/readers.h"

#include <math.h>

#define MOST_RUNS 1000000
/* All runs together then still fit a series' sum. */
#define LONGEST_TOTAL_S 1e9

bool is_hyperfine_json(const json_t *document)
{
	const json_t *first = json_array_get(json_object_get(document, "results"), 0);

	return !json_object_get(document, "schema") && json_object_get(first, "command");
}

static int record_times(json_t *times, struct series *series, struct error *error)
{
	double total_s = 0;

	if (!json_array_size(times))
		return fail_input(error,
				  "it has no 'times', which hyperfine --export-json writes.");
	for_each_member(time, times) {
		double seconds = json_number_or_nan(time);

		total_s += seconds;
		if (!(seconds >= 0) || total_s > LONGEST_TOTAL_S)
			return fail_input(error, "run %zu is not a time in seconds.",
					  time_index + 1);
		series_record(series, (int64_t)time_index, llround(seconds * NS_PER_S));
	}
	return 0;
}

/* With --ignore-failure they are timed too. A run that a signal ended has null. */
static size_t count_failures(const json_t *command)
{
	size_t failures = 0;

	for_each_member(code, json_object_get(command, "exit_codes"))
		failures += json_number_or_nan(code) != 0;
	return failures;
}

static int add_command(json_t *result, const json_t *command, struct error *error)
{
	auto_free struct series *series = must_alloc(1, sizeof(*series));
	const char *name = json_string_value(json_object_get(command, "command"));
	size_t failures = count_failures(command);

	if (!name)
		return fail_input(error, "its 'command' is not text.");
	if (record_times(json_object_get(command, "times"), series, error) < 0)
		return -1;
	result_add_series(result, name, series);
	if (failures)
		json_push(json_object_get(result, "notes"),
			  json_printf("%zu run%s of '%s' failed, and %s among its samples.",
				      failures, PLURAL(failures), name,
				      failures == 1 ? "is" : "are"));
	return 0;
}

static int check_size(json_t *commands, struct error *error)
{
	size_t runs = 0;

	if (json_array_size(commands) > MOST_SERIES)
		return refuse_too_many(error, MOST_SERIES, "series");
	for_each_member(command, commands)
		runs += json_array_size(json_object_get(command, "times"));
	if (runs > MOST_RUNS)
		return refuse_too_many(error, MOST_RUNS, "runs");
	return 0;
}

json_t *read_hyperfine_json(const json_t *document, struct error *error)
{
	json_t *commands = json_object_get(document, "results");
	auto_json *result = result_new("hyperfine");

	if (check_size(commands, error) < 0)
		return NULL;
	for_each_member(command, commands) {
		if (add_command(result, command, error) < 0) {
			error_prepend(error, "command %zu: ", command_index + 1);
			return NULL;
		}
	}
	return TAKE(result);
}
