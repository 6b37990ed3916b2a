#include "render/write_status.h"

#include "base/alloc.h"
#include "base/units.h"
#include "render/terminal.h"

#define MOST_NAMED 40

static char *list_of(const json_t *object, const char *key)
{
	auto_cpus cpus_t *numbers = json_to_cpus(json_object_get(object, key));

	return cpus_to_list(numbers);
}

static char *join_some(struct notes *names, size_t count)
{
	if (count > names->count)
		notes_add(names, "and %zu more, which --json lists", count - names->count);
	return notes_join(names, ", ");
}

static char *describe_members(json_t *members)
{
	auto_notes struct notes names = {0};

	for_each_member(member, members)
		if (member_index < MOST_NAMED)
			notes_add(&names, "%s[%.0f]", json_get_text(member, "name"),
				  json_get_number(member, "pid"));
	return join_some(&names, json_array_size(members));
}

static void add_set(struct table *table, const char *name, const json_t *set)
{
	auto_notes struct notes facts = {0};
	auto_free char *cpus = list_of(set, "cpus");
	auto_free char *mems = list_of(set, "mems");
	auto_free char *irqs = list_of(set, "irqs");
	json_t *members = json_object_get(set, "members");

	notes_add(&facts, "CPU%s %s", PLURAL(json_array_size(json_object_get(set, "cpus"))), cpus);
	if (*mems)
		notes_add(&facts, "memory of node %s", mems);
	if (*irqs)
		notes_add(&facts, "IRQ%s %s", PLURAL(json_array_size(json_object_get(set, "irqs"))),
			  irqs);
	if (members)
		notes_add(&facts, "cgroup %s", json_get_text(set, "cgroup"));
	auto_free char *line = notes_join(&facts, ", ");
	auto_free char *names = describe_members(members);

	table_row(table, name);
	table_cell(table, "%s", line);
	if (!*names)
		return;
	table_row(table, "");
	table_cell(table, "members: %s", names);
}

void write_partitions(const json_t *document, FILE *out)
{
	auto_table struct table table;

	table_start_facts(&table, NULL);
	for_each_member(partition, json_object_get(document, "partitions"))
		add_set(&table, json_get_text(partition, "name"), partition);
	add_set(&table, "housekeeping", json_object_get(document, "housekeeping"));
	terminal_table(out, &table);
}

static void write_some(json_t *intruders, const json_t *movable, const char *kind,
		       const char *heading, FILE *out)
{
	auto_notes struct notes names = {0};
	size_t count = 0;

	for_each_member(intruder, intruders) {
		const char *name = json_get_text(intruder, "name");
		const json_t *id = json_object_get(intruder, "id");

		if (!json_equal(json_object_get(intruder, "movable"), movable))
			continue;
		if (!same_text(json_get_text(intruder, "kind"), kind) || count++ >= MOST_NAMED)
			continue;
		if (json_is_number(id))
			notes_add(&names, "%s[%.0f]", *name ? name : "unused",
				  json_number_value(id));
		else
			notes_add(&names, "%s", name);
	}
	if (!count)
		return;
	auto_free char *list = join_some(&names, count);
	auto_free char *text = must_format("%s (%zu): %s", heading, count, list);

	terminal_paragraph(out, "  ", text);
}

void write_intruders(const json_t *status, FILE *out)
{
	static const char *const kinds[][2] = {
		{"thread", "threads"}, {"irq", "IRQs"}, {"setting", "settings"}};
	static const char *const mobilities[] = {"Movable", "Perhaps movable", "Not movable"};
	const json_t *const movable[] = {json_true(), json_null(), json_false()};
	json_t *intruders = json_object_get(status, "intruders");

	if (json_array_size(intruders))
		terminal_paragraph(out, "", "These can still run on the partitions' CPUs:");
	for (size_t mobility = 0; mobility < COUNT_OF(mobilities); mobility++) {
		for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
			auto_free char *heading =
				must_format("%s %s", mobilities[mobility], kinds[kind][1]);

			write_some(intruders, movable[mobility], kinds[kind][0], heading, out);
		}
	}
}

static bool is_set(const json_t *status, const char *key)
{
	return json_is_true(json_object_get(status, key));
}

static char *verdict_of(const json_t *status)
{
	const char *config = json_get_text(status, "config");
	const char *scope = json_get_text(status, "scope");
	bool has_problems = json_array_size(json_object_get(status, "problems")) > 0;

	if (*config && has_problems)
		return must_format("The machine does not match %s.", config);
	if (*config && is_set(status, "holds"))
		return must_format("Isolation: %s. It holds, and the machine matches %s.", scope,
				   config);
	if (has_problems && same_text(json_get_text(status, "isolation"), "none"))
		return must_copy("The isolation no longer holds.");
	if (has_problems)
		return must_copy(
			"The spec no longer holds, though the partitions are still isolated.");
	if (!is_set(status, "up"))
		return must_copy("Nothing is set up.");
	if (!is_set(status, "holds"))
		return must_copy("Nothing is isolated now: no adopted program is running.");
	if (same_text(scope, "own"))
		return must_copy("Isolation: own. It holds, but in this scope other programs may "
				 "use the CPUs.");
	return must_format("Isolation: %s. It holds.", scope);
}

static char *way_out(const json_t *status)
{
	const char *config = json_get_text(status, "config");

	if (is_set(status, "stale"))
		return must_copy("'quietcore teardown' restores the machine.");
	if (*config)
		return must_format("'quietcore apply %s' makes it match.", config);
	return must_copy("'quietcore repair' mends it; 'quietcore teardown' restores the machine.");
}

void write_status(const json_t *status, FILE *out)
{
	json_t *problems = json_object_get(status, "problems");
	bool has_problems = json_array_size(problems) > 0;
	auto_free char *verdict = verdict_of(status);
	auto_free char *advice = way_out(status);

	terminal_emphasise(out, has_problems ? EMPHASIS_BAD : EMPHASIS_STRONG, verdict);
	if (is_set(status, "up"))
		write_partitions(status, out);
	if (has_problems)
		terminal_paragraph(out, "", "Drift:");
	for_each_member(problem, problems)
		terminal_paragraph(out, "  - ", json_string_value(problem));
	if (has_problems)
		terminal_paragraph(out, "", advice);
	for_each_member(remark, json_object_get(status, "remarks"))
		terminal_paragraph(out, "Note: ", json_string_value(remark));
	write_intruders(status, out);
}
