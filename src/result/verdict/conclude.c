/* The verdict as a whole, and what it says of a measurement or of several files. */
#include "base/alloc.h"
#include "result/kind.h"
#include "result/label.h"
#include "result/missed.h"
#include "result/percentile.h"
#include "result/verdict/verdict.h"

#include <math.h>

/* A series that lost this share of its time is worse news than any percentile. */
#define GRAVE_LOSS 0.1

/* Of the files that are compared with the first, if there are several. NULL if there is none. */
static const json_t *gravest_loser(const json_t *result)
{
	const json_t *first = json_array_get(json_object_get(result, "sources"), 0);
	const json_t *gravest = NULL;
	double most = GRAVE_LOSS;

	for_each_member(series, result_series(result)) {
		double share = json_get_number(series, "lost_share");

		if (share >= most && series_origin(result, series) != first) {
			most = share;
			gravest = series;
		}
	}
	return gravest;
}

static void say_grave_loss(const json_t *result, FILE *out)
{
	const json_t *series = gravest_loser(result);

	if (!series)
		return;
	auto_free char *label = series_label(series);

	fprintf(out, "%s lost %.0f%% of its time to stalls. ", label,
		100 * json_get_number(series, "lost_share"));
}

static const json_t *with_longest_sample(const json_t *result)
{
	const json_t *worst = NULL;
	double longest = -1;

	for_each_member(series, result_series(result)) {
		double max = reading_value(series_reading(series, "max"));

		if (max > longest) {
			longest = max;
			worst = series;
		}
	}
	return worst;
}

static void say_percentiles(const json_t *result, const json_t *series, FILE *out)
{
	auto_json *corrected = series_with_missed(result, series);
	struct reading p99 = series_reading(corrected, "p99");
	struct reading beyond = series_reading(corrected, "p99.9");
	double missed = json_get_number(series, "missed_periods");

	if (beyond.low > 2 * p99.high && beyond.low < series_reading(series, "max").low)
		fprintf(out, " and p99.9 was %s", format_reading(beyond).text);
	if (p99.kind != READING_KNOWN && p99.kind != READING_AT_MOST)
		return;
	fprintf(out, "; 99%% of %s %s or less", kind_of(result).samples_were,
		DURATION_TEXT(p99.high));
	if (corrected != series)
		fprintf(out, ", counting %s missed period%s", COUNT_TEXT(missed), PLURAL(missed));
}

static void say_latency(const json_t *result, FILE *out)
{
	const char *isolation = json_get_text(result, "isolation");
	const json_t *worst = with_longest_sample(result);

	if (!worst) {
		fputs("There are no samples.", out);
		return;
	}
	auto_free char *label = series_label(worst);
	const json_t *cause = json_array_get(json_object_get(worst, "causes"), 0);

	fprintf(out, "%s %s", json_is_number(json_object_get(worst, "cpu")) ? "On" : "In", label);
	if (json_array_size(result_series(result)) > 1)
		fprintf(out, ", the worst of %zu", json_array_size(result_series(result)));
	if (*isolation)
		fprintf(out, " (isolation: %s)", isolation);
	fprintf(out, ", the maximum was %s", READING_TEXT(worst, "max"));
	say_percentiles(result, worst, out);
	if (cause)
		fprintf(out, "; most time was lost to %s (%s)", json_get_text(cause, "cause"),
			json_get_text(cause, "name"));
	fputc('.', out);
}

void say_comparison(const json_t *result, FILE *out)
{
	say_grave_loss(result, out);
	bool has_begun = say_change_in_stalls(result, out);

	if (json_array_size(json_object_get(result, "changes"))) {
		fputs(has_begun ? " " : "", out);
		say_changes(result, out);
	} else if (json_object_get(result, "new_series")) {
		fputs("Nothing was compared, as the files have no series in common.", out);
	} else if (!has_begun) {
		say_latency(result, out);
	}
	say_unmatched(result, out);
}

static void say_invalidity(const json_t *result, FILE *out)
{
	const char *reason = json_get_text(result, "invalid_reason");

	if (!result_is_valid(result))
		fprintf(out, "Invalid run: %s. ", *reason ? reason : "no reason was recorded");
}

static const json_t *first_check_in(const json_t *result, const char *state)
{
	for_each_member(check, json_object_get(result, "limits"))
		if (same_text(json_get_text(check, "state"), state))
			return check;
	return NULL;
}

static void say_limits(const json_t *result, FILE *out)
{
	const json_t *exceeded = first_check_in(result, "exceeded");
	const json_t *check = exceeded ? exceeded : first_check_in(result, "unknown");

	if (!check) {
		if (first_check_in(result, "held"))
			fputs("Every limit held. ", out);
		return;
	}
	fprintf(out, "The limit of %s on %s %s in %s",
		DURATION_TEXT(json_get_number(check, "limit_ns")),
		json_get_text(check, "statistic"),
		exceeded ? "was exceeded" : "cannot be shown to hold",
		json_get_text(check, "series"));
	if (*json_get_text(check, "reason"))
		fprintf(out, ": %s", json_get_text(check, "reason"));
	fputs(". ", out);
}

static void say_allowance(const json_t *result, FILE *out)
{
	const json_t *allowance = json_object_get(result, "max_change");
	const char *state = json_get_text(allowance, "state");
	double percent = 100 * json_get_number(allowance, "limit");

	if (same_text(state, "exceeded"))
		fprintf(out, "This is a sure regression of over %g%%. ", percent);
	else if (same_text(state, "held"))
		fprintf(out, "There is no regression of over %g%%. ", percent);
	else if (allowance)
		fprintf(out, "A regression of over %g%% is neither shown nor ruled out. ", percent);
}

bool result_is_bad(const json_t *result)
{
	if (first_check_in(result, "exceeded") || first_check_in(result, "unknown"))
		return true;
	if (kind_of(result).is_bad && kind_of(result).is_bad(result))
		return true;
	return allowance_is_broken(result) || !result_is_valid(result);
}

static void say_findings(const json_t *result, FILE *out)
{
	struct kind kind = kind_of(result);

	if (json_object_get(result, "sweep")) {
		say_sweep(result, out);
	} else if (kind.say) {
		kind.say(result, out);
	} else if (json_object_get(result, "changes")) {
		say_comparison(result, out);
	} else {
		say_grave_loss(result, out);
		say_latency(result, out);
	}
}

void result_conclude(json_t *result)
{
	auto_free char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	say_invalidity(result, out);
	say_limits(result, out);
	say_allowance(result, out);
	say_findings(result, out);
	must_close_memory(out);
	json_put(result, "verdict", json_text(text));
}
