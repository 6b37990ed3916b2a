/* The verdict of experiment adopt: the answer, what it rests on, and its price. */
#include "base/units.h"
#include "result/change.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define MOST_PROBE_FIGURES_SAID 2

json_t *trial_figures(const json_t *result)
{
	json_t *figures = json_array();

	json_array_append(figures, json_object_get(result, "lost"));
	json_array_extend(figures, json_object_get(result, "probe"));
	json_array_append(figures, json_object_get(result, "throughput"));
	if (json_is_object(json_object_get(result, "rest_of_machine")))
		json_array_append(figures, json_object_get(result, "rest_of_machine"));
	return figures;
}

struct short_text trial_amount(const json_t *figure, const char *side)
{
	const char *unit = json_get_text(figure, "unit");
	double value = json_get_number(figure, side);

	if (same_text(unit, "bytes/s"))
		return format_size(value);
	return format_amount(value, starts_with(unit, "ns"));
}

bool trial_is_control(const json_t *result)
{
	return json_is_true(json_object_get(json_object_get(result, "settings"), "control"));
}

static void say_ratio(const json_t *figure, FILE *out)
{
	struct ratio ratio = ratio_from_json(json_object_get(figure, "ratio"));

	fprintf(out, "%sx", format_ratio(ratio.estimate).text);
	say_interval(ratio, out);
}

static void say_answer(const json_t *result, FILE *out)
{
	const char *outcome = json_get_text(result, "outcome");
	const char *program = json_get_text(json_object_get(result, "program"), "name");

	if (trial_is_control(result))
		fputs("This was a control: both sides were free. ", out);
	if (same_text(outcome, "unclear"))
		fprintf(out, "It is unclear whether isolation helps %s", program);
	else
		fprintf(out, "Isolation %s %s", outcome, program);
	fprintf(out, ": %s.", json_get_text(result, "reason"));
}

static void say_evidence(const json_t *result, FILE *out)
{
	const json_t *lost = json_object_get(result, "lost");
	const json_t *work = json_object_get(result, "throughput");
	const json_t *rest = json_object_get(result, "rest_of_machine");
	double rest_lost = json_get_number(rest, "lost") / NS_PER_S;

	fprintf(out, " It lost %s a second %s and %s free: ", trial_amount(lost, "isolated").text,
		trial_is_control(result) ? "free again" : "isolated",
		trial_amount(lost, "free").text);
	say_ratio(lost, out);
	for_each_member(figure, json_object_get(result, "probe")) {
		if (figure_index == MOST_PROBE_FIGURES_SAID)
			break;
		fprintf(out, ". The probe's %s was ", json_get_text(figure, "name"));
		say_ratio(figure, out);
	}
	fprintf(out, ". Its throughput, in %s, was ", json_get_text(work, "name"));
	say_ratio(work, out);
	if (isfinite(rest_lost))
		fprintf(out, ", and the rest of the machine %s %.2f of a CPU's time",
			rest_lost < 0 ? "gained" : "lost", fabs(rest_lost));
	fputc('.', out);
}

void say_trial(const json_t *result, FILE *out)
{
	const json_t *settings = json_object_get(result, "settings");
	double rounds = json_get_number(result, "rounds");
	bool was_cut =
		json_is_true(json_object_get(result, "interrupted")) || !result_is_valid(result);

	say_answer(result, out);
	if (rounds > 0)
		say_evidence(result, out);
	if (json_is_true(json_object_get(result, "stopped_early")))
		fprintf(out, " It stopped early, after %s rounds.", COUNT_TEXT(rounds));
	else if (rounds < json_get_number(result, "rounds_needed") && !was_cut)
		fprintf(out, " It takes %s rounds, and the budget held %s: raise --budget.",
			COUNT_TEXT(json_get_number(result, "rounds_needed")), COUNT_TEXT(rounds));
	if (json_is_true(json_object_get(result, "kept")))
		fprintf(out, " The partition stays up, until 'sudo quietcore teardown %s'.",
			json_get_text(result, "partition"));
	else if (json_is_true(json_object_get(settings, "keep")))
		fputs(" The partition was not kept.", out);
}

bool trial_is_bad(const json_t *result)
{
	bool was_to_keep =
		json_is_true(json_object_get(json_object_get(result, "settings"), "keep"));

	return same_text(json_get_text(result, "outcome"), "harms") ||
	       (was_to_keep && !json_is_true(json_object_get(result, "kept")));
}
