#include "result/verdict.h"

#include "base/alloc.h"
#include "result/label.h"
#include "result/percentile.h"
#include "result/statistics.h"
#include "result/verdict_explain.h"

#include <math.h>

/* Differences under this factor are not worth a claim. */
#define NOTABLE 1.1

static const json_t *series_named(const json_t *result, const char *name)
{
	for_each_member(series, result_series(result))
		if (same_text(json_get_text(series, "name"), name))
			return series;
	return NULL;
}

static void say_latency(const json_t *result, FILE *out)
{
	const char *isolation = json_get_text(result, "isolation");
	const char *samples = result_is(result, "wake")	  ? "wake-ups were late by"
			      : result_is(result, "work") ? "units of work took"
			      : result_is(result, "spin") ? "passes of the loop took"
							  : "samples were";
	const json_t *worst = NULL;
	double longest = -1;

	for_each_member(series, result_series(result)) {
		if (reading_value(series_reading(series, "max")) > longest) {
			longest = reading_value(series_reading(series, "max"));
			worst = series;
		}
	}
	if (!worst) {
		fputs("There are no samples.", out);
		return;
	}
	auto_free char *label = series_label(worst);
	struct reading p99 = series_reading(worst, "p99");
	const json_t *cause = json_array_get(json_object_get(worst, "causes"), 0);

	fprintf(out, "%s %s", json_is_number(json_object_get(worst, "cpu")) ? "On" : "In", label);
	if (json_array_size(result_series(result)) > 1)
		fprintf(out, ", the worst of %zu", json_array_size(result_series(result)));
	if (*isolation)
		fprintf(out, " (isolation: %s)", isolation);
	if (p99.kind == READING_KNOWN || p99.kind == READING_AT_MOST)
		fprintf(out, ", 99%% of %s %s or less, and", samples, DURATION_TEXT(p99.high));
	fprintf(out, " the maximum was %s", READING_TEXT(worst, "max"));
	if (cause)
		fprintf(out, "; most time was lost to %s (%s)", json_get_text(cause, "cause"),
			json_get_text(cause, "name"));
	fputc('.', out);
}

static void say_ratio(const json_t *result, FILE *out)
{
	const json_t *ratio = json_object_get(result, "ratio");
	const json_t *other = json_array_get(result_series(result), 1);
	double estimate = json_get_number(ratio, "estimate"),
	       pairs = json_get_number(ratio, "pairs");
	double low = json_get_number(ratio, "low"), high = json_get_number(ratio, "high");

	if (!other) {
		const json_t *only = json_array_get(result_series(result), 0);

		fprintf(out, "One %s trial took %s; a single trial says nothing of a difference.",
			json_get_text(only, "name"), READING_TEXT(only, "max"));
	} else if (isnan(low)) {
		fprintf(out, "No conclusion: %s pair%s of trials ran, and an interval needs %d.",
			COUNT_TEXT(pairs), PLURAL(pairs), FEWEST_PAIRS);
	} else {
		fprintf(out,
			"%s %s takes %.2fx as long as pinned (95%% interval %.3f to %.3f, %s "
			"pairs).",
			low <= 1 && high >= 1 ? "There is no measurable difference:"
					      : "On this workload,",
			json_get_text(other, "name"), estimate, low, high, COUNT_TEXT(pairs));
	}
}

bool sweep_point_pays(const json_t *point)
{
	return json_get_number(json_object_get(point, "ratio"), "low") > NOTABLE;
}

/* Runs of sizes that pay, as in "16 KiB to 1 MiB (shared L3)". */
static void list_paying_sizes(json_t *sweep, bool remote, struct notes *ranges)
{
	const json_t *first = NULL;

	for_each_member(point, sweep) {
		const json_t *next = json_array_get(sweep, point_index + 1);
		const char *pair = json_get_text(point, "pair");

		if (!sweep_point_pays(point) || same_text(pair, SWEEP_REMOTE_MEMORY) != remote)
			continue;
		first = first ?: point;
		if (sweep_point_pays(next) && same_text(json_get_text(next, "pair"), pair))
			continue;
		notes_add(ranges, "%s%s%s%s%s%s", SIZE_TEXT(json_get_number(first, "bytes")),
			  first == point ? "" : " to ",
			  first == point ? "" : SIZE_TEXT(json_get_number(point, "bytes")),
			  remote ? "" : " (", remote ? "" : pair, remote ? "" : ")");
		first = NULL;
	}
}

static void say_sweep(const json_t *result, FILE *out)
{
	json_t *sweep = json_object_get(result, "sweep");
	const json_t *last = json_array_get(sweep, json_array_size(sweep) - 1);
	auto_notes struct notes moves = {0}, remote = {0};

	list_paying_sizes(sweep, false, &moves);
	list_paying_sizes(sweep, true, &remote);
	auto_free char *move_sizes = notes_join(&moves, ", "),
		       *remote_sizes = notes_join(&remote, ", ");

	if (!last)
		fputs("No working set was measured", out);
	else if (moves.count)
		fprintf(out,
			"Pinning pays here at working sets of %s, where the first pass after a "
			"move is over 10%% slower",
			move_sizes);
	else
		fputs("At no working set is the first pass after a move clearly over 10% slower, "
		      "so pinning saves only the move itself",
		      out);
	if (remote.count)
		fprintf(out, "; local memory pays at %s", remote_sizes);
	else if (same_text(json_get_text(last, "pair"), SWEEP_REMOTE_MEMORY))
		fputs("; remote memory makes no clear difference", out);
	fputc('.', out);
}

static void say_placement(const json_t *result, FILE *out)
{
	const json_t *before = series_named(result, "free");
	const json_t *after = series_named(result, "isolated") ?: series_named(result, "exclusive");
	double old = series_reading(before, "p99").high, new = series_reading(after, "p99").high;
	double price = json_get_number(json_object_get(after, "load"), "run_ns") /
		       json_get_number(json_object_get(before, "load"), "run_ns");

	if (isnan(old) || isnan(new)) {
		fputs("No conclusion: too few scenarios ran.", out);
		return;
	}
	fprintf(out, "A CPU of its own (%s) took the worker's p99 from %s to %s, ",
		json_get_text(after, "name"), DURATION_TEXT(old), DURATION_TEXT(new));
	if (new > 0 && old > new *NOTABLE)
		fprintf(out, "%sx better", FIGURE_TEXT(old / new));
	else
		fputs("which is no gain", out);
	if (isfinite(price))
		fprintf(out, "; the price is that the load takes %.2fx as long.", price);
	else
		fputs("; the price is unavailable, as the load never finished a run.", out);
}

static void say_comparison(const json_t *result, FILE *out)
{
	const json_t *largest = NULL;
	double ratio = NAN;

	for_each_member(change, json_object_get(result, "changes")) {
		double p99 = json_get_number(json_object_get(change, "ratio"), "p99");

		if (p99 > 0 && !(fabs(log(p99)) <= fabs(log(ratio)))) {
			largest = change;
			ratio = p99;
		}
	}
	bool has_begun = say_change_in_stalls(result, out);

	if (!largest) {
		if (!has_begun)
			say_latency(result, out);
		return;
	}
	if (has_begun)
		fputc(' ', out);
	fprintf(out, "From %s to %s, p99 ", json_get_text(largest, "before"),
		json_get_text(largest, "after"));
	if (fabs(log(ratio)) < log(NOTABLE))
		fprintf(out, "changed little (%+.1f%%)", (ratio - 1) * 100);
	else
		fprintf(out, "%s by a factor of %s", ratio < 1 ? "fell" : "rose",
			FIGURE_TEXT(fmax(ratio, 1 / ratio)));
	fputs(json_array_size(json_object_get(result, "changes")) > 1
		      ? ", the largest change of any series."
		      : ".",
	      out);
}

static void say_limits(const json_t *result, FILE *out)
{
	json_t *checks = json_object_get(result, "limits");

	for_each_member(check, checks) {
		const char *state = json_get_text(check, "state");

		if (same_text(state, "held"))
			continue;
		fprintf(out, "The limit of %s on %s %s in %s. ",
			DURATION_TEXT(json_get_number(check, "limit_ns")),
			json_get_text(check, "statistic"),
			same_text(state, "exceeded") ? "was exceeded" : "cannot be shown to hold",
			json_get_text(check, "series"));
		return;
	}
	if (json_array_size(checks))
		fputs("Every limit held. ", out);
}

void result_conclude(json_t *result)
{
	auto_free char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	if (!result_is_valid(result))
		fprintf(out, "Invalid run: %s. ",
			*json_get_text(result, "invalid_reason")
				? json_get_text(result, "invalid_reason")
				: "no reason was recorded");
	say_limits(result, out);
	if (json_object_get(result, "sweep"))
		say_sweep(result, out);
	else if (result_is(result, "migrate"))
		say_ratio(result, out);
	else if (result_is(result, "placement"))
		say_placement(result, out);
	else if (result_is(result, "explain"))
		say_explanation(result, out);
	else if (result_is(result, "report"))
		say_comparison(result, out);
	else
		say_latency(result, out);
	must_close_memory(out);
	json_put(result, "verdict", json_text(text));
}
