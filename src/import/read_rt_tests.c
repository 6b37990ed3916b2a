/* The JSON of cyclictest and oslat. */
#include "base/alloc.h"
#include "base/text.h"
#include "import/number.h"
#include "import/read.h"
#include "result/percentile.h"

#include <math.h>

#define COMMAND_KEY "\"cmdline:\": \""
#define LARGEST_AMOUNT 1e15

struct raw_buckets {
	struct raw_bucket {
		double edge, count;
	} * items;
	size_t count;
	double total;
	bool has_decimals;
};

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
	char *copy = end ? must(strndup(command, (size_t)(end - command))) : NULL;

	if (copy)
		memset(command, ' ', (size_t)(end - command));
	return copy;
}

static bool is_amount(double value)
{
	return value >= 0 && value < LARGEST_AMOUNT;
}

static int by_edge(const void *left, const void *right)
{
	return COMPARE(((const struct raw_bucket *)left)->edge,
		       ((const struct raw_bucket *)right)->edge);
}

static int read_buckets(const json_t *thread, struct raw_buckets *buckets, struct error *error)
{
	json_t *histogram = json_object_get(thread, "histogram"), *count;
	const char *key;

	if (histogram && !json_is_object(histogram))
		return fail_input(error, "its histogram is not an object.");
	json_object_foreach(histogram, key, count) {
		struct number edge;

		if (!number_parse(key, '.', &edge) || !is_amount(edge.value) ||
		    !is_amount(json_number_or_nan(count)) || !is_amount(buckets->total) ||
		    floor(json_number_value(count)) != json_number_value(count))
			return fail_input(
				error, "its histogram's bucket '%.40s' is not a time with a count.",
				key);
		if (json_number_value(count) > 0)
			*LIST_ADD(buckets) =
				(struct raw_bucket){edge.value, json_number_value(count)};
		buckets->total += json_number_value(count);
		buckets->has_decimals |= strchr(key, '.') != NULL;
	}
	LIST_SORT(buckets, by_edge);
	return 0;
}

static json_t *bucket_of(double low_ns, double high_ns, double count)
{
	return histogram_bucket(llround(low_ns), llround(fmax(high_ns, low_ns)), llround(count));
}

void add_cyclictest_distribution(json_t *series, const struct cyclictest_thread *thread)
{
	json_t *histogram = json_pack("{so}", "buckets", thread->buckets);

	if (thread->overflow > 0)
		json_put(histogram, "above",
			 bucket_of(thread->overflow_from_ns, thread->max_ns, thread->overflow));
	series_set_distribution(series, histogram, thread->min_ns, thread->mean_ns, thread->max_ns);
}

static int add_cyclictest(json_t *series, const json_t *document, const json_t *thread,
			  const struct raw_buckets *raw, struct error *error)
{
	double unit = json_get_number(document, "resolution_in_ns") == 1 ? 1 : 1e3;
	double cycles = json_get_number(thread, "cycles");

	if (!is_amount(cycles) || cycles < raw->total)
		return fail_input(error,
				  "its cycles are missing, or fewer than its histogram holds.");
	if (cycles == 0)
		unit = NAN; /* min is then a placeholder */
	struct cyclictest_thread read = {json_array(),
					 raw->count ? cycles - raw->total : 0,
					 0,
					 json_get_number(thread, "min") * unit,
					 json_get_number(thread, "avg") * unit,
					 json_get_number(thread, "max") * unit};

	for_each_item(bucket, raw) {
		json_push(read.buckets,
			  bucket_of(bucket->edge * unit, bucket->edge * unit, bucket->count));
		read.overflow_from_ns = (bucket->edge + 1) * unit;
	}
	add_cyclictest_distribution(series, &read);
	json_put(series, "samples", json_count(llround(cycles)));
	return 0;
}

static int add_oslat(json_t *series, const json_t *thread, const struct raw_buckets *raw)
{
	/* With buckets that are no whole microseconds, oslat gives min and max in nanoseconds. */
	double unit = raw->has_decimals ? 1 : 1e3, previous = 0;
	double min = json_get_number(thread, "min") * unit,
	       max = json_get_number(thread, "max") * unit;
	json_t *histogram = json_pack("{s[]}", "buckets");

	for_each_item(bucket, raw) {
		double edge = bucket->edge * 1e3;

		if (bucket == raw->items + raw->count - 1 && max > edge)
			json_put(histogram, "above", bucket_of(previous, max, bucket->count));
		else if (bucket == raw->items)
			json_put(histogram, "below", bucket_of(0, edge, bucket->count));
		else
			json_push(json_object_get(histogram, "buckets"),
				  bucket_of(edge, edge, bucket->count));
		previous = edge;
	}
	/* Its average is of bucket edges, not of samples, so it is left out. */
	series_set_distribution(series, histogram, min, NAN, max);
	if (is_amount(json_get_number(thread, "duration")))
		json_put(series, "duration_ns",
			 json_nanoseconds(json_get_number(thread, "duration") * 1e9));
	return 0;
}

static int add_thread(json_t *result, const json_t *document, const char *index,
		      const json_t *thread, struct error *error)
{
	double cpu = json_get_number(thread, "cpu");
	auto_free char *name = must_format("thread%s", index);
	json_t *series = result_add_empty_series(result, name);
	struct raw_buckets raw = {0};

	if (!is_amount(json_get_number(thread, "min")) ||
	    !is_amount(json_get_number(thread, "max")))
		return fail_input(error, "its min or max is missing, or is not a time.");
	if (json_get_number(thread, "avg") < 0)
		return fail_input(error, "its avg is negative.");
	if (is_amount(cpu))
		json_put(series, "cpu", json_count(llround(cpu)));
	int status = read_buckets(thread, &raw, error);

	if (status == 0)
		status = result_is(result, "oslat")
				 ? add_oslat(series, thread, &raw)
				 : add_cyclictest(series, document, thread, &raw, error);
	if (status == 0 && !raw.count)
		json_put(result, "notes",
			 json_pack("[s]", "the file has no histogram, so percentiles are "
					  "unavailable; cyclictest writes one with -h."));
	free(raw.items);
	return status;
}

json_t *read_rt_tests_json(char *text, struct error *error)
{
	auto_free char *command = lift_command(text);
	auto_json *document = parse_json(text, error);
	json_t *threads = json_object_get(document, "thread");
	const json_t *first = json_object_iter_value(json_object_iter(threads));
	const json_t *system = json_object_get(document, "sysinfo");

	if (!document)
		return NULL;
	if (!json_object_get(first, "cycles") && !json_object_get(first, "freq")) {
		error_set(error, true, 0,
			  "it is from rt-tests, but has no threads of cyclictest or oslat.");
		return NULL;
	}
	auto_json *result = result_new(json_object_get(first, "cycles") ? "cyclictest" : "oslat");

	json_put(json_object_get(result, "settings"), "command",
		 json_text(command ?: json_get_text(document, "cmdline:")));
	json_put(result, "machine",
		 json_pack("{ssssss}", "hostname", json_get_text(system, "nodename"), "kernel",
			   json_get_text(system, "release"), "architecture",
			   json_get_text(system, "machine")));
	for (size_t i = 0; i < json_object_size(threads); i++) {
		auto_free char *index = must_format("%zu", i);

		if (add_thread(result, document, index, json_object_get(threads, index), error) <
		    0) {
			error_prepend(error, "thread %s: ", index);
			return NULL;
		}
	}
	return TAKE(result);
}
