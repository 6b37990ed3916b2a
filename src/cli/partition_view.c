#include "cli/partition_view.h"

#include "base/alloc.h"
#include "cli/cli.h"
#include "render/terminal.h"

#define MOST_NAMED 40

static void add_set(struct table *table, const char *name, const cpus_t *cpus, const cpus_t *mems)
{
	auto_free char *list = cpus_to_list(cpus);

	table_row(table, name);
	table_cell(table, "CPU%s %s%s%s", PLURAL(cpus_count(cpus)), list,
		   mems ? ", memory of node " : "", mems ? CPUS_TEXT(mems) : "");
}

void print_layout(const struct layout *layout)
{
	auto_table struct table table;

	table_start_facts(&table, NULL);
	add_set(&table, "worker", layout->worker, layout->worker_mems);
	add_set(&table, "load", layout->load, layout->load_mems);
	add_set(&table, "housekeeping", layout->housekeeping, NULL);
	terminal_table(stdout, &table);
}

static void print_some(const struct health *health, enum mobility mobility, enum intruder_kind kind)
{
	static const char *const mobilities[] = {"Not movable", "Movable", "Perhaps movable"};
	static const char *const kinds[] = {"threads", "IRQs", "settings"};
	auto_notes struct notes names = {0};
	size_t count = 0;

	for_each_item(intruder, &health->intruders) {
		if (intruder->mobility != mobility || intruder->kind != kind ||
		    count++ >= MOST_NAMED)
			continue;
		if (intruder->id < 0)
			notes_add(&names, "%s", intruder->name);
		else
			notes_add(&names, "%s[%d]", *intruder->name ? intruder->name : "unused",
				  intruder->id);
	}
	if (count > MOST_NAMED)
		notes_add(&names, "and %zu more, which --json lists", count - MOST_NAMED);
	auto_free char *list = notes_join(&names, ", ");
	auto_free char *text =
		must_format("%s %s (%zu): %s", mobilities[mobility], kinds[kind], count, list);

	if (count)
		terminal_paragraph(stdout, "  ", text);
}

void print_intruders(const struct health *health)
{
	static const enum mobility order[] = {MOVABLE, MOBILITY_UNKNOWN, IMMOVABLE};

	if (health->intruders.count)
		say("These can still run on the worker's CPUs:");
	for (size_t i = 0; i < COUNT_OF(order); i++)
		for (enum intruder_kind kind = INTRUDER_THREAD; kind <= INTRUDER_SETTING; kind++)
			print_some(health, order[i], kind);
}

void print_changes(const char *verb, const struct outcome *outcome)
{
	say("%s %zu cpuset%s, %zu thread%s, %zu IRQ%s and %zu setting%s%s", verb, outcome->groups,
	    PLURAL(outcome->groups), outcome->threads, PLURAL(outcome->threads), outcome->irqs,
	    PLURAL(outcome->irqs), outcome->settings, PLURAL(outcome->settings),
	    outcome->changes.count ? ":" : ".");
	for_each_item(change, &outcome->changes)
		terminal_paragraph(stdout, "  ", *change);
}

void tell_outcome(const struct outcome *outcome)
{
	tell_warnings(&outcome->warnings);
	for_each_item(kept, &outcome->kept)
		tell("kept what someone else changed: %s.", *kept);
	for (size_t i = 1; i < outcome->failures.count; i++) /* the error itself names the first */
		tell("%s", outcome->failures.items[i]);
}

json_t *partition_json(const struct partition *partition, const struct health *health)
{
	bool up = partition->scope != ISOLATION_NONE, broken = health->problems.count > 0;
	json_t *document = up ? layout_json(&partition->layout)
			      : json_pack("{snsnsn}", "worker", "load", "housekeeping");
	json_t *intruders = json_array();
	int counts[MOBILITY_UNKNOWN + 1] = {0};

	for_each_item(intruder, &health->intruders) {
		counts[intruder->mobility]++;
		json_push(intruders,
			  json_pack("{sssososo}", "kind", intruder_kind_name(intruder->kind), "id",
				    json_count(intruder->id), "name", json_text(intruder->name),
				    "movable",
				    intruder->mobility == MOBILITY_UNKNOWN
					    ? json_null()
					    : json_boolean(intruder->mobility == MOVABLE)));
	}
	json_put(document, "up", json_boolean(up));
	json_put(document, "scope", json_text(up ? isolation_name(partition->scope) : NULL));
	json_put(document, "isolation",
		 json_text(isolation_name(broken ? ISOLATION_NONE : partition->scope)));
	json_put(document, "holds", json_boolean(up && !broken));
	json_put(document, "problems", json_notes(&health->problems));
	json_put(document, "intruder_counts",
		 up ? json_pack("{sisisi}", "movable", counts[MOVABLE], "immovable",
				counts[IMMOVABLE], "unknown", counts[MOBILITY_UNKNOWN])
		    : json_null());
	json_put(document, "intruders", intruders);
	return document;
}

json_t *outcome_json(const struct outcome *outcome)
{
	return json_pack("{sIsIsIsIsososo}", "cpusets", (json_int_t)outcome->groups, "threads",
			 (json_int_t)outcome->threads, "irqs", (json_int_t)outcome->irqs,
			 "settings", (json_int_t)outcome->settings, "changes",
			 json_notes(&outcome->changes), "kept", json_notes(&outcome->kept),
			 "warnings", json_notes(&outcome->warnings));
}

int leave_session(struct session *session, int status, struct error *error)
{
	struct error teardown_error;
	int torn_down = session_tear_down(session, &teardown_error);

	tell_outcome(&session->undone);
	if (torn_down == 0)
		return status;
	if (status < 0)
		tell("%s", error->message);
	*error = teardown_error;
	return -1;
}
