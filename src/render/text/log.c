/* A stall or a freeze as one line of a log. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "render/text/show.h"
#include "result/label.h"

static void put_culprit(const json_t *moment, FILE *out)
{
	const char *cause = json_get_text(moment, "cause");
	const json_t *upstream = json_array_get(json_object_get(moment, "waker_parts"), 0);
	auto_free char *answer = moment_label(moment);
	auto_free char *details = culprit_details(moment);
	auto_free char *rival = culprit_label(upstream);

	if (!starts_with(answer, cause))
		fprintf(out, "%s: ", cause);
	fputs(answer, out);
	if (!strstr(answer, details) && !json_object_get(moment, "internal"))
		fprintf(out, ", %s", details);
	if (2 * json_get_number(upstream, "length_ns") > json_get_number(moment, "length_ns"))
		fprintf(out, ", which %s held up", rival);
}

char *log_line(const json_t *moment)
{
	const json_t *summed = json_object_get(moment, "summed");
	bool is_freeze = same_text(json_get_text(moment, "kind"), "freeze");
	bool goes_on = json_is_false(json_object_get(moment, "ended"));
	double others = json_get_number(moment, "threads") - 1;
	auto_free char *thread = thread_label_under(moment, "thread");
	auto_free char *stacks = stacks_label(moment);
	auto_free char *line = NULL;
	size_t size;
	FILE *out = must(open_memstream(&line, &size));

	fprintf(out, "%s %s", json_get_text(moment, "time"), thread);
	if (others > 0)
		fprintf(out, " and %s other thread%s", COUNT_TEXT(others), PLURAL(others));
	fprintf(out, " %s for %s%s: ", is_freeze ? "froze" : "stalled",
		DURATION_TEXT(json_get_number(moment, "length_ns")), goes_on ? " so far" : "");
	put_culprit(moment, out);
	if (*stacks)
		fprintf(out, "; %s", stacks);
	if (json_get_number(summed, "count") > 1)
		fprintf(out, ". That was the longest of %s in %s, which add up to %s",
			COUNT_TEXT(json_get_number(summed, "count")),
			DURATION_TEXT(json_get_number(summed, "period_ns")),
			DURATION_TEXT(json_get_number(summed, "lost_ns")));
	must_close_memory(out);
	return must(text_printable(line));
}
