/* The JSON of cyclictest and oslat, and that of jitterdebugger, whose threads look alike. */
#include "base/alloc.h"
#include "import/number.h"
#include "import/parse_json.h"
#include "import/readers.h"

#include <math.h>

#define COMMAND_KEY "\"cmdline:\": \""

bool is_rt_tests_json(const char *text)
{
	const char *key = strstr(text, "\"rt_test_version:\"");

	return key && key > text && key[-1] != '\\' && strstr(text, "\"thread\"");
}

/* rt-tests does not escape its command line, so that is lifted out before parsing. */
static char *lift_command(char *text)
{
	char *command = strstr(text, COMMAND_KEY);
	char *next_key = command ? strstr(command, "\"rt_test_version:\"") : NULL;

	if (!next_key || next_key < command + strlen(COMMAND_KEY))
		return NULL;
	command += strlen(COMMAND_KEY);
	char *end = memrchr(command, '"', (size_t)(next_key - command));

	if (!end)
		return NULL;
	char *copy = must(strndup(command, (size_t)(end - command)));

	memset(command, ' ', (size_t)(end - command));
	return copy;
}

static bool is_amount(double value)
{
	return value >= 0 && value < LARGEST_AMOUNT;
}

static int read_buckets(const json_t *thread, struct tally *tally, struct error *error)
{
	json_t *histogram = json_object_get(thread, "histogram");
	json_t *value;
	const char *key;

	if (histogram && !json_is_object(histogram))
		return fail_input(error, "its histogram is not an object.");
	json_object_foreach(histogram, key, value) {
		double count = json_number_or_nan(value);
		bool is_count =
			is_amount(count) && is_amount(tally->total) && floor(count) == count;
		struct number edge;
		bool is_time = number_parse(key, '.', &edge);

		if (!is_count || !is_time || !is_amount(edge.value))
			return fail_input(
				error, "its histogram's bucket '%.40s' is not a time with a count.",
				key);
		tally_add(tally, edge.value, count);
	}
	tally_sort(tally);
	return 0;
}

static int add_cycles(json_t *series, const json_t *thread, double cycles, double unit_ns,
		      const struct tally *tally, struct error *error)
{
	struct tally_figures figures = {.min = json_get_number(thread, "min"),
					.mean = json_get_number(thread, "avg"),
					.max = json_get_number(thread, "max")};

	if (!is_amount(cycles) || cycles < tally->total)
		return fail_input(error,
				  "its cycles are missing, or fewer than its histogram holds.");
	if (cycles == 0) /* min is then a placeholder */
		figures = tally_own_figures(tally);
	if (tally->count) {
		figures.overflow = cycles - tally->total;
		figures.overflow_from = tally->items[tally->count - 1].edge + 1;
	}
	series_put_tally(series, tally, &figures, unit_ns);
	json_put(series, "samples", json_count(llround(cycles)));
	return 0;
}

static bool has_decimal_edges(const json_t *thread)
{
	json_t *histogram = json_object_get(thread, "histogram");
	json_t *count;
	const char *key;

	json_object_foreach(histogram, key, count)
		if (strchr(key, '.'))
			return true;
	return false;
}

static void add_oslat(json_t *series, const json_t *document, const json_t *thread,
		      const struct tally *tally)
{
	/* With buckets that are no whole microseconds, oslat gives min and max in nanoseconds. */
	double unit_ns = has_decimal_edges(thread) ? 1 : 1e3;
	double duration_s = json_get_number(thread, "duration");
	double version = strtod(json_get_text(document, "rt_test_version:"), NULL);

	series_put_oslat(series, tally, json_get_number(thread, "min") * unit_ns,
			 json_get_number(thread, "max") * unit_ns, version);
	if (is_amount(duration_s))
		json_put(series, "duration_ns", json_nanoseconds(duration_s * 1e9));
}

static int add_thread(json_t *result, const json_t *document, size_t index, const json_t *thread,
		      struct error *error)
{
	double cpu = json_get_number(thread, "cpu");
	json_t *series = result_add_thread(result, index);
	CLEANUP(tally_free) struct tally tally = {0};

	if (!is_amount(json_get_number(thread, "min")) ||
	    !is_amount(json_get_number(thread, "max")))
		return fail_input(error, "its min or max is missing, or is not a time.");
	if (json_get_number(thread, "avg") < 0)
		return fail_input(error, "its avg is negative.");
	if (is_amount(cpu))
		json_put(series, "cpu", json_count(llround(cpu)));
	if (read_buckets(thread, &tally, error) < 0)
		return -1;
	if (result_is(result, "oslat")) {
		add_oslat(series, document, thread, &tally);
		return 0;
	}
	if (result_is(result, "jitterdebugger")) {
		const json_t *system = json_object_get(document, "sysinfo");
		double unit_ns = json_get_number(system, "resolution_in_ns") == 1 ? 1 : 1e3;

		return add_cycles(series, thread, json_get_number(thread, "count"), unit_ns, &tally,
				  error);
	}
	double unit_ns = json_get_number(document, "resolution_in_ns") == 1 ? 1 : 1e3;

	if (!tally.count)
		json_put(result, "notes", json_pack("[s]", NO_HISTOGRAM_NOTE));
	return add_cycles(series, thread, json_get_number(thread, "cycles"), unit_ns, &tally,
			  error);
}

static json_t *machine_json(const json_t *system)
{
	json_t *machine = json_object();

	json_put(machine, "hostname", json_string(json_get_text(system, "nodename")));
	json_put(machine, "kernel", json_string(json_get_text(system, "release")));
	json_put(machine, "architecture", json_string(json_get_text(system, "machine")));
	return machine;
}

static json_t *read_threads(const char *kind, const json_t *document, const json_t *threads,
			    struct error *error)
{
	auto_json *result = result_new(kind);
	const json_t *system = json_object_get(document, "sysinfo");

	if (json_object_size(threads) > MOST_SERIES) {
		refuse_too_many(error, MOST_SERIES, "series");
		return NULL;
	}
	if (system)
		json_put(result, "machine", machine_json(system));
	for (size_t i = 0; i < json_object_size(threads); i++) {
		auto_free char *key = must_format("%zu", i);

		if (add_thread(result, document, i, json_object_get(threads, key), error) < 0) {
			error_prepend(error, "thread %zu: ", i);
			return NULL;
		}
	}
	return TAKE(result);
}

bool is_jitterdebugger_json(const json_t *document)
{
	return json_object_get(json_object_get(json_object_get(document, "cpu"), "0"), "histogram");
}

/* The keys of "cpu" count the threads, whichever CPUs those ran on. */
json_t *read_jitterdebugger_json(const json_t *document, struct error *error)
{
	return read_threads("jitterdebugger", document, json_object_get(document, "cpu"), error);
}

json_t *read_rt_tests_json(char *text, bool is_embedded, struct error *error)
{
	auto_free char *command = lift_command(text);
	auto_json *document = parse_json(text, is_embedded, error);
	json_t *threads = json_object_get(document, "thread");
	const json_t *first = json_object_iter_value(json_object_iter(threads));

	if (!document)
		return NULL;
	if (!json_object_get(first, "cycles") && !json_object_get(first, "freq")) {
		error_set(error, true, 0,
			  "it is from rt-tests, but has no threads of cyclictest or oslat.");
		return NULL;
	}
	const char *kind = json_object_get(first, "cycles") ? "cyclictest" : "oslat";
	const char *command_line = command ? command : json_get_text(document, "cmdline:");
	json_t *result = read_threads(kind, document, threads, error);

	if (result)
		result_put_setting(result, "command", json_text(command_line));
	return result;
}
