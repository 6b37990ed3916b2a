/* CSV: a row for each series, or for each point of a sweep, a tune or a trial's figure. */
#include "base/alloc.h"
#include "base/text.h"
#include "render/formats.h"
#include "result/kind.h"
#include "result/label.h"
#include "result/missed.h"
#include "result/verdict/verdict.h"

/* A key, or an object's key and a key within it. */
struct column {
	const char *header, *key, *inner_key;
};

static const struct column series_columns[] = {
	{"name", "name", NULL},
	{"source", "source", NULL},
	{"cpu", "cpu", NULL},
	{"samples", "samples", NULL},
	{"duration_ns", "duration_ns", NULL},
	{"min_ns", "latency_ns", "min"},
	{"p50_ns", "latency_ns", "p50"},
	{"p99_ns", "latency_ns", "p99"},
	{"p99.9_ns", "latency_ns", "p99.9"},
	{"max_ns", "latency_ns", "max"},
	{"mean_ns", "latency_ns", "mean"},
	{"bounds", "bounds", NULL},
	{"migrations", "migrations", NULL},
	{"involuntary_switches", "switches", "involuntary"},
	{"voluntary_switches", "switches", "voluntary"},
	{"stall_count", "stall_count", NULL},
	{"lost_ns", "lost_ns", NULL},
	{"missed_periods", "missed_periods", NULL},
	{"load_run_ns", "load", "run_ns"},
	{0},
};

static const struct column thread_columns[] = {
	{"name", "name", NULL},
	{"source", "source", NULL},
	{"tid", "tid", NULL},
	{"duration_ns", "duration_ns", NULL},
	{"running_ns", "time_ns", "running"},
	{"runnable_ns", "time_ns", "runnable"},
	{"interrupted_ns", "time_ns", "interrupted"},
	{"blocked_ns", "time_ns", "blocked"},
	{"sleeping_ns", "time_ns", "sleeping"},
	{"unknown_ns", "time_ns", "unknown"},
	{"samples", "samples", NULL},
	{"min_ns", "latency_ns", "min"},
	{"p50_ns", "latency_ns", "p50"},
	{"p99_ns", "latency_ns", "p99"},
	{"p99.9_ns", "latency_ns", "p99.9"},
	{"max_ns", "latency_ns", "max"},
	{"mean_ns", "latency_ns", "mean"},
	{"migrations", "migrations", NULL},
	{"involuntary_switches", "switches", "involuntary"},
	{"voluntary_switches", "switches", "voluntary"},
	{"page_faults", "page_faults", NULL},
	{"major_faults", "major_faults", NULL},
	{"stall_count", "stall_count", NULL},
	{"lost_ns", "lost_ns", NULL},
	{"lost_events", "lost_events", NULL},
	{0},
};

static const struct column sweep_columns[] = {
	{"pair", "pair", NULL},
	{"bytes", "bytes", NULL},
	{"ratio", "ratio", "estimate"},
	{"ratio_low", "ratio", "low"},
	{"ratio_high", "ratio", "high"},
	{"warm_pass_ns", "warm_pass_ns", NULL},
	{"first_pass_ns", "first_pass_ns", NULL},
	{"move_ns", "move_ns", NULL},
	{0},
};

static const struct column command_columns[] = {
	{"name", "name", NULL},
	{"side", "side", NULL},
	{"samples", "samples", NULL},
	{"min_ns", "latency_ns", "min"},
	{"p50_ns", "latency_ns", "p50"},
	{"max_ns", "latency_ns", "max"},
	{"mean_ns", "latency_ns", "mean"},
	{"cpu_p50_ns", "cpu_ns", "p50"},
	{"cpu_mean_ns", "cpu_ns", "mean"},
	{"migrations", "migrations", NULL},
	{"disturbed_runs", "disturbed_runs", NULL},
	{0},
};

static const struct column last_command_columns[] = {
	{"peak_memory_bytes", "peak_memory_bytes", "p50"},
	{0},
};

static const struct column tune_columns[] = {
	{"name", "name", NULL},
	{"verdict", "verdict", NULL},
	{"ratio", "ratio", "estimate"},
	{"ratio_low", "ratio", "low"},
	{"ratio_high", "ratio", "high"},
	{"reason", "reason", NULL},
	{0},
};

static const struct column trial_columns[] = {
	{"name", "name", NULL},		 {"unit", "unit", NULL},
	{"free", "free", NULL},		 {"isolated", "isolated", NULL},
	{"ratio", "ratio", "estimate"},	 {"ratio_low", "ratio", "low"},
	{"ratio_high", "ratio", "high"}, {0},
};

struct sheet {
	const struct column *columns;
	json_t *rows;
	/* Or NULL. They follow isolation and valid, which scripts may find by their places. */
	const struct column *last_columns;
};

static struct sheet sheet_of(const json_t *result, json_t *figures)
{
	enum exports exports = kind_of(result).exports;
	json_t *series = result_series(result);

	if (json_object_get(result, "sweep"))
		return (struct sheet){sweep_columns, json_object_get(result, "sweep"), NULL};
	if (exports == EXPORTS_TRIAL)
		return (struct sheet){trial_columns, figures, NULL};
	if (exports == EXPORTS_TUNES)
		return (struct sheet){tune_columns, json_object_get(result, "tunes"), NULL};
	if (exports == EXPORTS_COMMANDS)
		return (struct sheet){command_columns, series, last_command_columns};
	if (series_is_thread(json_array_get(series, 0)))
		return (struct sheet){thread_columns, series, NULL};
	return (struct sheet){series_columns, series, NULL};
}

static void put_text(const char *text, FILE *out)
{
	auto_free char *printable = must(text_printable(text));
	char first = printable[strspn(printable, " ")];

	/* A spreadsheet would run a cell that starts like a formula. */
	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
	for (const char *byte = printable; *byte; byte++)
		fprintf(out, *byte == '"' ? "\"%c" : "%c", *byte);
	fputc('"', out);
}

/* An object is shown by its keys. What is unavailable is an empty cell. */
static void put_value(json_t *value, FILE *out)
{
	auto_strings struct strings keys = {0};
	const char *key;
	json_t *ignored;

	json_object_foreach(value, key, ignored)
		strings_add(&keys, "%s", key);
	auto_free char *names = strings_join(&keys, " ");

	if (json_is_string(value) || keys.count)
		put_text(json_string_value(value) ?: names, out);
	else if (json_is_number(value))
		json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
}

static void put_cell(const json_t *row, const struct column *column, FILE *out)
{
	json_t *value = json_object_get(row, column->key);

	put_value(column->inner_key ? json_object_get(value, column->inner_key) : value, out);
}

static void put_row(const json_t *result, const struct sheet *sheet, const json_t *row, FILE *out)
{
	auto_json *judged = series_as_judged(result, row);

	for (const struct column *column = sheet->columns; column->header; column++) {
		put_cell(judged, column, out);
		fputc(',', out);
	}
	put_value(series_isolation(result, row), out);
	fputs(result_is_valid(series_origin(result, row)) ? ",true" : ",false", out);
	for (const struct column *column = sheet->last_columns; column && column->header;
	     column++) {
		fputc(',', out);
		put_cell(judged, column, out);
	}
	fputc('\n', out);
}

void write_csv(const json_t *result, FILE *out)
{
	auto_json *figures = trial_figures(result);
	struct sheet sheet = sheet_of(result, figures);

	for (const struct column *column = sheet.columns; column->header; column++)
		fprintf(out, "%s,", column->header);
	fputs("isolation,valid", out);
	for (const struct column *column = sheet.last_columns; column && column->header; column++)
		fprintf(out, ",%s", column->header);
	fputc('\n', out);
	for_each_member(row, sheet.rows)
		put_row(result, &sheet, row, out);
}
