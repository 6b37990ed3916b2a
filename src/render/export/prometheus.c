/* Prometheus's text format. What is unavailable has no sample. */
#include "base/alloc.h"
#include "base/text.h"
#include "render/formats.h"
#include "result/kind.h"
#include "result/label.h"
#include "result/missed.h"

#include <math.h>

#define SECONDS 1e-9

/* A metric, by its path in the JSON. Rows of one name follow each other, and differ in label. */
struct metric {
	const char *name, *help, *label, *key, *inner_key;
	double factor;
};

static const struct metric series_metrics[] = {
	{"latency_seconds", "Latency, by statistic. A missed period counts as a late wake-up.",
	 "statistic=\"min\"", "latency_ns", "min", SECONDS},
	{"latency_seconds", NULL, "statistic=\"p50\"", "latency_ns", "p50", SECONDS},
	{"latency_seconds", NULL, "statistic=\"p99\"", "latency_ns", "p99", SECONDS},
	{"latency_seconds", NULL, "statistic=\"p99.9\"", "latency_ns", "p99.9", SECONDS},
	{"latency_seconds", NULL, "statistic=\"max\"", "latency_ns", "max", SECONDS},
	{"samples", "Samples taken.", NULL, "samples", NULL, 1},
	{"duration_seconds", "How long the series was measured.", NULL, "duration_ns", NULL,
	 SECONDS},
	{"migrations", "Moves to another CPU.", NULL, "migrations", NULL, 1},
	{"switches", "Context switches.", "type=\"voluntary\"", "switches", "voluntary", 1},
	{"switches", NULL, "type=\"involuntary\"", "switches", "involuntary", 1},
	{"stalls", "Samples above the threshold.", NULL, "stall_count", NULL, 1},
	{"lost_seconds", "Time lost to stalls.", NULL, "lost_ns", NULL, SECONDS},
	{"thread_seconds", "A thread's time, by state.", "state=\"running\"", "time_ns", "running",
	 SECONDS},
	{"thread_seconds", NULL, "state=\"runnable\"", "time_ns", "runnable", SECONDS},
	{"thread_seconds", NULL, "state=\"interrupted\"", "time_ns", "interrupted", SECONDS},
	{"thread_seconds", NULL, "state=\"blocked\"", "time_ns", "blocked", SECONDS},
	{"thread_seconds", NULL, "state=\"sleeping\"", "time_ns", "sleeping", SECONDS},
	{"thread_seconds", NULL, "state=\"unknown\"", "time_ns", "unknown", SECONDS},
	{"lost_events", "Trace events that were lost.", NULL, "lost_events", NULL, 1},
	{"missed_periods", "Periods that were slept through.", NULL, "missed_periods", NULL, 1},
	{"disturbed_runs", "Runs that were kept off their CPU.", NULL, "disturbed_runs", NULL, 1},
	{"peak_memory_bytes", "A run's peak memory, by statistic.", "statistic=\"p50\"",
	 "peak_memory_bytes", "p50", 1},
	{"peak_memory_bytes", NULL, "statistic=\"max\"", "peak_memory_bytes", "max", 1},
	{"load_run_seconds", "The load's time for one run.", NULL, "load", "run_ns", SECONDS},
	{0},
};

static const struct metric result_metrics[] = {
	{"result_valid", "1 unless the run is invalid.", NULL, "valid", NULL, 1},
	{"migration_ratio", "Migrating time over pinned time.", "bound=\"estimate\"", "ratio",
	 "estimate", 1},
	{"migration_ratio", NULL, "bound=\"low\"", "ratio", "low", 1},
	{"migration_ratio", NULL, "bound=\"high\"", "ratio", "high", 1},
	{0},
};

static const struct metric compare_metrics[] = {
	{"result_valid", "1 unless the run is invalid.", NULL, "valid", NULL, 1},
	{"compare_ratio", "B over A, for the figure that the verdict rests on.",
	 "bound=\"estimate\"", "ratio", "estimate", 1},
	{"compare_ratio", NULL, "bound=\"low\"", "ratio", "low", 1},
	{"compare_ratio", NULL, "bound=\"high\"", "ratio", "high", 1},
	{0},
};

static const struct metric trial_metrics[] = {
	{"result_valid", "1 unless the run is invalid.", NULL, "valid", NULL, 1},
	{"adopt_ratio", "Time lost when isolated over time lost when free.", "bound=\"estimate\"",
	 "ratio", "estimate", 1},
	{"adopt_ratio", NULL, "bound=\"low\"", "ratio", "low", 1},
	{"adopt_ratio", NULL, "bound=\"high\"", "ratio", "high", 1},
	{0},
};

static const struct metric status_metrics[] = {
	{"partition_up", "1 if partitions are set up.", NULL, "up", NULL, 1},
	{"isolation_holds", "1 while the isolation that was set up holds.", NULL, "holds", NULL, 1},
	{"config_matches", "1 while the machine matches the file given with --config.", NULL,
	 "matches", NULL, 1},
	{"cpus", "CPUs in each set.", "set=\"worker\"", "worker", "cpus", 1},
	{"cpus", NULL, "set=\"load\"", "load", "cpus", 1},
	{"cpus", NULL, "set=\"housekeeping\"", "housekeeping", "cpus", 1},
	{"intruders", "What can still run on the partitions' CPUs.", "movable=\"true\"",
	 "intruder_counts", "movable", 1},
	{"intruders", NULL, "movable=\"false\"", "intruder_counts", "immovable", 1},
	{"intruders", NULL, "movable=\"unknown\"", "intruder_counts", "unknown", 1},
	{0},
};

static const struct metric partition_metrics[] = {
	{"partition_holds", "1 while the partition is isolated.", NULL, "holds", NULL, 1},
	{"partition_cpus", "CPUs in the partition.", NULL, "cpus", NULL, 1},
	{"partition_members", "Processes in the partition.", NULL, "members", NULL, 1},
	{"partition_irqs", "IRQs that are steered onto the partition.", NULL, "irqs", NULL, 1},
	{"partition_intruders", "What can still run on the partition's CPUs.", "movable=\"true\"",
	 "intruder_counts", "movable", 1},
	{"partition_intruders", NULL, "movable=\"false\"", "intruder_counts", "immovable", 1},
	{"partition_intruders", NULL, "movable=\"unknown\"", "intruder_counts", "unknown", 1},
	{0},
};

/* What a sample is about: a series, a partition in a status, or the whole document. */
struct part {
	json_t *figures;
	char *name; /* printable and unique; NULL for the whole document */
	const char *isolation;
};

struct parts {
	struct part *items;
	size_t count;
};

/* A collector drops samples whose labels repeat. So the second "a" becomes "a (2)", if that is
 * free. */
static void number_namesakes(struct parts *parts)
{
	auto_json *last_numbers = json_object();

	for_each_item(part, parts)
		json_put(last_numbers, part->name, json_integer(0));
	for_each_item(part, parts) {
		json_t *last = must(json_object_get(last_numbers, part->name));
		json_int_t number = json_integer_value(last) + 1;

		for (; number > 1; number++) {
			auto_free char *numbered = must_format("%s (%lld)", part->name, number);

			if (json_object_get(last_numbers, numbered))
				continue;
			free(part->name);
			part->name = TAKE(numbered);
			break;
		}
		json_integer_set(last, number);
	}
}

static const char *isolation_of(const json_t *document, const json_t *figures)
{
	return json_string_value(series_isolation(document, figures)) ?: "";
}

static struct parts parts_of(const json_t *document, json_t *list)
{
	struct parts parts = {0};

	for_each_member(figures, list) {
		auto_free char *label = series_label(figures);

		*LIST_ADD(&parts) =
			(struct part){series_as_judged(document, figures),
				      must(text_printable(label)), isolation_of(document, figures)};
	}
	number_namesakes(&parts);
	return parts;
}

static void parts_free(struct parts *parts)
{
	for_each_item(part, parts) {
		json_decref(part->figures);
		free(part->name);
	}
	free(parts->items);
}

static void put_label(const char *name, const char *value, const char *end, FILE *out)
{
	auto_free char *printable = must(text_printable(value));

	fprintf(out, "%s=\"", name);
	for (const char *byte = printable; *byte; byte++)
		fprintf(out, *byte == '"' || *byte == '\\' ? "\\%c" : "%c", *byte);
	fprintf(out, "\"%s", end);
}

static double value_of(const struct metric *metric, const json_t *object)
{
	const json_t *value = json_object_get(object, metric->key);

	if (metric->inner_key)
		value = json_object_get(value, metric->inner_key);
	if (json_is_array(value))
		return (double)json_array_size(value);
	return json_is_boolean(value) ? json_is_true(value)
				      : json_number_or_nan(value) * metric->factor;
}

static void put_heading(const struct metric *metric, const char *help, FILE *out)
{
	fprintf(out, "# HELP quietcore_%s %s\n# TYPE quietcore_%s %s\n", metric->name, help,
		metric->name, ends_with(metric->name, "_total") ? "counter" : "gauge");
}

static void put_sample(const struct metric *metric, const json_t *document, const struct part *part,
		       const char **pending_help, FILE *out)
{
	double value = value_of(metric, part->figures);

	if (isnan(value))
		return;
	if (*pending_help)
		put_heading(metric, *pending_help, out);
	*pending_help = NULL;
	fprintf(out, "quietcore_%s{", metric->name);
	if (metric->label)
		fprintf(out, "%s,", metric->label);
	if (part->name)
		put_label(kind_of(document).exports == EXPORTS_STATUS ? "partition" : "series",
			  part->name, ",", out);
	put_label("kind", json_get_text(document, "kind"), ",", out);
	put_label("isolation", part->isolation, "}", out);
	fprintf(out, " %.12g\n", value);
}

/* explain --follow. Nothing is labelled by thread, so several programs' files go together. */

static const struct metric log_counters[] = {
	{"stalls_total", "Stalls and freezes over the threshold.", NULL, "stalls", NULL, 1},
	{"stall_seconds_total", "Time lost to those.", NULL, "lost_ns", NULL, SECONDS},
	{0},
};

static const struct metric log_metrics[] = {
	{"follow_lost_events_total", "Trace events that were lost, so stalls may be missing.", NULL,
	 "lost_events", NULL, 1},
	{"follow_threads", "Threads that are watched. 0 while the program is not running.", NULL,
	 "follow", "threads", 1},
	{"follow_updated_timestamp_seconds", "When this file was written.", NULL, "follow",
	 "updated_ns", SECONDS},
	{0},
};

static void put_log_sample(const struct metric *metric, const json_t *result, const json_t *figures,
			   FILE *out)
{
	if (isnan(value_of(metric, figures)))
		return;
	fprintf(out, "quietcore_%s{", metric->name);
	put_label("program", json_get_text(json_object_get(result, "follow"), "label"),
		  figures == result ? "}" : ",", out);
	if (figures != result)
		put_label("cause", json_get_text(figures, "cause"), "}", out);
	fprintf(out, " %.12g\n", value_of(metric, figures));
}

static void write_log(const json_t *result, FILE *out)
{
	for (const struct metric *metric = log_counters; metric->name; metric++) {
		put_heading(metric, metric->help, out);
		for_each_member(counter, json_object_get(result, "counters"))
			put_log_sample(metric, result, counter, out);
	}
	for (const struct metric *metric = log_metrics; metric->name; metric++) {
		put_heading(metric, metric->help, out);
		put_log_sample(metric, result, result, out);
	}
}

bool prometheus_has_program(const char *text, const char *label)
{
	auto_free char *start = NULL;
	size_t size;
	FILE *out = must(open_memstream(&start, &size));

	fprintf(out, "quietcore_%s{", log_counters->name);
	put_label("program", label, ",", out);
	must_close_memory(out);
	return strstr(text, start) != NULL;
}

void write_prometheus(const json_t *result, FILE *out)
{
	enum exports exports = kind_of(result).exports;
	bool is_status = exports == EXPORTS_STATUS;
	json_t *list = json_object_get(result, is_status ? "partitions" : "series");
	const struct metric *metric = is_status ? status_metrics : result_metrics;
	struct part whole = {(json_t *)result, NULL, isolation_of(result, NULL)};
	const char *help = NULL;

	if (result_is_log(result)) {
		write_log(result, out);
		return;
	}
	if (exports == EXPORTS_COMMANDS)
		metric = compare_metrics;
	if (exports == EXPORTS_TRIAL) {
		metric = trial_metrics;
		list = NULL; /* its samples are no latencies */
	}
	CLEANUP(parts_free) struct parts parts = parts_of(result, list);

	for (; metric->name; metric++) {
		help = metric->help ?: help;
		put_sample(metric, result, &whole, &help, out);
	}
	for (metric = is_status ? partition_metrics : series_metrics; metric->name; metric++) {
		help = metric->help ?: help;
		for_each_item(part, &parts)
			put_sample(metric, result, part, &help, out);
	}
}
