#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "render/tables.h"
#include "result/label.h"
#include "result/verdict/verdict.h"

#include <math.h>

#define CAUSES_SHOWN 8
#define SPIKES_SHOWN 8
#define FREEZES_SHOWN 5
/* A terminal would cut a wider one, so it is said again in full. */
#define WIDEST_ANSWER 40
/* Of the watch. Every running thread loses a little to short interrupts. */
#define NOTABLE_SHORT_SHARE 0.005

void table_of_program(const json_t *result, struct table *table)
{
	static const char *const keys[] = {"name", "unit", "command"};
	const json_t *program = json_object_get(result, "program");

	table_start_facts(table, "Program");
	if (!program)
		return;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (!*json_get_text(program, keys[i]))
			continue;
		table_row(table, keys[i]);
		table_cell(table, "%s", json_get_text(program, keys[i]));
	}
	table_row(table, "watched for");
	table_time_cell(table, result, "duration_ns");
}

void table_of_advice(const json_t *result, struct table *table)
{
	table_start(table, "What to do, worst first", "<lost to|time|share|<remedy");
	for_each_member(advice, json_object_get(result, "advice")) {
		table_row(table, json_get_text(advice, "fault"));
		table_time_cell(table, advice, "lost_ns");
		table_cell(table, "%.0f%%", 100 * json_get_number(advice, "share"));
		table_cell(table, "%s", json_get_text(advice, "remedy"));
		if (*json_get_text(advice, "command"))
			table_remark(table, json_get_text(advice, "command"));
	}
}

/* The most of one figure in any thread. */
static double most_of(const json_t *result, const char *key)
{
	double most = NAN;

	for_each_member(series, result_series(result))
		most = fmax(most, json_get_number(series, key));
	return most;
}

static void state_cell(struct table *table, const json_t *series, const char *state)
{
	double ns = json_get_number(json_object_get(series, "time_ns"), state);

	table_cell(table, "%s", ns == 0 ? "0" : DURATION_TEXT(ns));
}

void table_of_time(const json_t *result, struct table *table)
{
	double lost_events = most_of(result, "lost_events");
	const char *states = "running|runnable|interrupted|blocked|sleeping";

	if (isnan(lost_events))
		states = "running|runnable";
	else if (lost_events > 0)
		states = "running|runnable|interrupted|blocked|sleeping|unknown";
	auto_free char *header = must_format("<thread|%s", states);

	table_start(table, "Where the time went", header);
	for_each_member(series, result_series(result)) {
		if (!series_is_thread(series))
			continue;
		table_series_row(table, series);
		for (size_t i = 1; i < table->items[0].cells.count; i++)
			state_cell(table, series, table->items[0].cells.items[i]);
	}
}

void table_of_thread_counts(const json_t *result, struct table *table)
{
	table_start(table, "Counts", "<thread|migrations|involuntary|voluntary|page faults|major");
	for_each_member(series, result_series(result)) {
		const json_t *switches = json_object_get(series, "switches");

		if (!series_is_thread(series))
			continue;
		table_series_row(table, series);
		table_count_cell(table, series, "migrations");
		table_count_cell(table, switches, "involuntary");
		table_count_cell(table, switches, "voluntary");
		table_count_cell(table, series, "page_faults");
		table_count_cell(table, series, "major_faults");
	}
}

void table_of_quotas(const json_t *result, struct table *table)
{
	table_start(table, "CPU quotas", "<cgroup|periods throttled|time throttled");
	for_each_member(quota, json_object_get(result, "quotas")) {
		table_row(table, json_get_text(quota, "cgroup"));
		table_count_cell(table, quota, "throttled_periods");
		table_time_cell(table, quota, "throttled_ns");
	}
}

static void remark_on_cause(struct table *table, const json_t *cause)
{
	auto_strings struct strings remarks = {0};
	auto_free char *details = culprit_details(cause);

	if (json_get_number(cause, "interrupts") > json_get_number(cause, "stalls"))
		strings_add(&remarks, "%s interrupt%s",
			    COUNT_TEXT(json_get_number(cause, "interrupts")),
			    PLURAL(json_get_number(cause, "interrupts")));
	if (*details)
		strings_add(&remarks, "%s", details);
	if (json_is_true(json_object_get(cause, "client")))
		strings_add(&remarks, "its client");
	if (json_is_true(json_object_get(cause, "observer")))
		strings_add(&remarks, "this watch");
	auto_free char *remark = strings_join(&remarks, ", ");

	if (*remark)
		table_remark(table, remark);
}

void table_of_program_causes(const json_t *result, struct table *table)
{
	double least_ns = NOTABLE_SHORT_SHARE * json_get_number(result, "duration_ns");
	bool of_spikes = advice_is_of_spikes(result);
	size_t shown = 0;

	if (of_spikes)
		table_start(table, "What took the time in the spikes",
			    "#|<cause|<name|spikes|time|worst");
	else
		table_start(table, "Causes, by time lost", "#|<cause|<name|stalls|time lost|worst");
	for_each_member(cause, json_object_get(result, of_spikes ? "spike_causes" : "causes")) {
		bool is_slight = json_get_number(cause, "stalls") == 0 &&
				 json_get_number(cause, "short_ns") < least_ns;

		if (shown == CAUSES_SHOWN || is_slight)
			continue;
		table_row(table, COUNT_TEXT(++shown));
		table_culprit_cells(table, cause);
		table_count_cell(table, cause, "stalls");
		table_time_cell(table, cause, "lost_ns");
		table_time_cell(table, cause, "worst_ns");
		remark_on_cause(table, cause);
	}
}

static int longest_first(const void *left, const void *right)
{
	double left_ns = json_number_value(json_object_get(*(json_t *const *)left, "length_ns"));
	double right_ns = json_number_value(json_object_get(*(json_t *const *)right, "length_ns"));

	return COMPARE(right_ns, left_ns);
}

/* said holds the answers of earlier rows. Only the first row with each has its stacks. */
static void add_moment(struct table *table, const json_t *moment, struct strings *said)
{
	auto_free char *thread = thread_label_under(moment, "thread");
	auto_free char *answer = moment_label(moment);
	auto_free char *remark = stacks_label(moment);

	table_row(table, thread);
	table_cell(table, "%s", moment_time(moment).text);
	table_time_cell(table, moment, "length_ns");
	table_cell(table, "%s", answer);
	auto_free char *both = must_format("%s%s%s", answer, *remark ? "; " : "", remark);

	if (text_width(answer) > WIDEST_ANSWER && !strings_have(said, answer))
		table_remark(table, both);
	else if (*remark && !strings_have(said, answer))
		table_remark(table, remark);
	if (*remark)
		strings_add(said, "%s", answer);
}

void table_of_freezes(const json_t *result, struct table *table)
{
	auto_strings struct strings said = {0};

	table_start(table, "Worst freezes", "<thread|at|length|<what took the time");
	for_each_member(freeze, json_object_get(result, "freezes"))
		if (freeze_index < FREEZES_SHOWN)
			add_moment(table, freeze, &said);
}

void table_of_latest(const json_t *result, struct table *table)
{
	auto_strings struct strings said = {0};

	table_start(table, "The latest", "<thread|at|length|<what took the time");
	for_each_member(moment, json_object_get(result, "latest"))
		add_moment(table, moment, &said);
}

void table_of_spikes(const json_t *result, struct table *table)
{
	struct {
		json_t **items;
		size_t count;
	} spikes = {0};
	auto_strings struct strings said = {0};

	table_start(table, "Worst spikes", "<thread|at|length|<what took the time");
	if (!advice_is_of_spikes(result))
		return;
	for_each_member(spike, json_object_get(result, "spikes"))
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is a list of pointers */
		*LIST_ADD(&spikes) = spike;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression) */
	LIST_SORT(&spikes, longest_first);
	spikes.count = MIN(spikes.count, SPIKES_SHOWN);
	for_each_item(spike, &spikes)
		add_moment(table, *spike, &said);
	free(spikes.items);
}
