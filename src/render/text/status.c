/* The text of status. */
#include "base/alloc.h"
#include "base/shell.h"
#include "base/units.h"
#include "render/text/show.h"

#define MOST_NAMED_IN_BRIEF 4

static char *list_of(const json_t *object, const char *key)
{
	auto_cpus cpus_t *numbers = json_to_cpus(json_object_get(object, key));

	return cpus_to_list(numbers);
}

static char *describe_members(json_t *members, bool verbose)
{
	auto_strings struct strings names = {0};
	size_t count = json_array_size(members);
	size_t shown = verbose ? count : MIN(count, MOST_NAMED_IN_BRIEF);

	for (size_t i = 0; i < shown; i++) {
		const json_t *member = json_array_get(members, i);

		*LIST_ADD(&names) = must_format("%s[%.0f]", json_get_text(member, "name"),
						json_get_number(member, "pid"));
	}
	if (shown < count)
		strings_add(&names, "and %zu more", count - shown);
	return strings_join(&names, ", ");
}

static char *describe_place(const json_t *set)
{
	auto_strings struct strings facts = {0};
	auto_free char *cpus = list_of(set, "cpus");
	auto_free char *mems = list_of(set, "mems");
	auto_free char *irqs = list_of(set, "irqs");
	const json_t *adopted = json_object_get(set, "adopted");

	strings_add(&facts, "CPU%s %s", PLURAL(json_array_size(json_object_get(set, "cpus"))),
		    cpus);
	if (*json_get_text(set, "near"))
		strings_add(&facts, "near %s", json_get_text(set, "near"));
	if (*json_get_text(adopted, "container"))
		strings_add(&facts, "for container %s", json_get_text(adopted, "container"));
	if (*json_get_text(adopted, "vm"))
		strings_add(&facts, "for virtual machine %s", json_get_text(adopted, "vm"));
	if (*mems)
		strings_add(&facts, "memory %s node %s",
			    same_text(json_get_text(set, "memory"), "bind") ? "bound to" : "of",
			    mems);
	if (*irqs)
		strings_add(&facts, "IRQ%s %s",
			    PLURAL(json_array_size(json_object_get(set, "irqs"))), irqs);
	if (json_get_number(set, "hugepages_bytes") > 0)
		strings_add(&facts, "%s of huge pages",
			    SIZE_TEXT(json_get_number(set, "hugepages_bytes")));
	if (json_is_false(json_object_get(set, "swap")))
		strings_add(&facts, "no swap");
	if (json_object_get(set, "members") && *json_get_text(set, "cgroup"))
		strings_add(&facts, "cgroup %s", json_get_text(set, "cgroup"));
	return strings_join(&facts, ", ");
}

static void add_place(struct table *table, const char *name, const json_t *set)
{
	auto_free char *place = describe_place(set);

	table_row(table, name);
	table_cell(table, "%s", place);
}

static void add_few_members(struct table *table, const json_t *partition)
{
	auto_free char *names = describe_members(json_object_get(partition, "members"), false);

	if (!*names)
		return;
	table_row(table, "");
	table_cell(table, "members: %s", names);
}

static char *describe_thread(const json_t *thread)
{
	auto_free char *cpus = list_of(thread, "cpus");

	return must_format(
		"%s[%.0f] on %s%s", json_get_text(thread, "name"), json_get_number(thread, "tid"),
		cpus,
		json_is_true(json_object_get(thread, "pinned_itself")) ? " by its own pin" : "");
}

static void add_rule(struct table *table, const json_t *rule, bool verbose)
{
	json_t *threads = json_object_get(rule, "threads");

	table_row(table, "");
	table_cell(table, "rule %s (%s)", json_get_text(rule, "name"),
		   json_get_text(rule, "summary"));
	for_each_member(thread, threads) {
		auto_free char *text = describe_thread(thread);

		table_row(table, "");
		if (thread_index == MOST_NAMED_IN_BRIEF && !verbose) {
			table_cell(table, "  and %zu more",
				   json_array_size(threads) - thread_index);
			return;
		}
		table_cell(table, "  %s", text);
	}
}

static void add_pages(struct table *table, const json_t *partition)
{
	const json_t *pages = json_object_get(partition, "pages");

	if (!pages)
		return;
	table_row(table, "");
	if (json_is_null(pages))
		table_cell(table,
			   "pages: unavailable; counting them needs root and a kernel with NUMA");
	else
		table_cell(table, "pages: %s of %s are local",
			   SIZE_TEXT((int64_t)json_get_number(pages, "local_bytes")),
			   SIZE_TEXT((int64_t)json_get_number(pages, "total_bytes")));
}

/* A cell of a table is too short for them. */
static void show_many_members(struct screen *screen, const json_t *partition)
{
	json_t *members = json_object_get(partition, "members");

	if (json_array_size(members) <= MOST_NAMED_IN_BRIEF)
		return;
	auto_free char *names = describe_members(members, true);

	screen_gap(screen);
	screen_say(screen, "All members of %s: %s", json_get_text(partition, "name"), names);
}

void show_partitions(struct screen *screen, const json_t *document)
{
	json_t *partitions = json_object_get(document, "partitions");
	auto_table struct table table;

	table_start_facts(&table, NULL);
	for_each_member(partition, partitions) {
		add_place(&table, json_get_text(partition, "name"), partition);
		add_few_members(&table, partition);
		for_each_member(rule, json_object_get(partition, "rules"))
			add_rule(&table, rule, screen->verbose);
		add_pages(&table, partition);
	}
	add_place(&table, "housekeeping", json_object_get(document, "housekeeping"));
	screen_table(screen, &table);
	if (!screen->verbose)
		return;
	for_each_member(partition, partitions)
		show_many_members(screen, partition);
}

static char *name_intruder(const json_t *intruder)
{
	const char *name = json_get_text(intruder, "name");
	const json_t *id = json_object_get(intruder, "id");

	if (!json_is_number(id))
		return must_copy(name);
	return must_format("%s[%.0f]", *name ? name : "unused", json_number_value(id));
}

static void show_some(struct screen *screen, json_t *intruders, const json_t *movable,
		      const char *kind, const char *heading)
{
	auto_strings struct strings names = {0};

	for_each_member(intruder, intruders) {
		if (!json_equal(json_object_get(intruder, "movable"), movable))
			continue;
		if (same_text(json_get_text(intruder, "kind"), kind))
			*LIST_ADD(&names) = name_intruder(intruder);
	}
	if (!names.count)
		return;
	auto_free char *list = strings_join(&names, ", ");
	auto_free char *text = must_format("%s (%zu): %s", heading, names.count, list);

	screen_paragraph(screen, "  ", text);
}

static void list_intruders(struct screen *screen, json_t *intruders)
{
	static const char *const kinds[][2] = {
		{"thread", "threads"}, {"irq", "IRQs"}, {"setting", "settings"}};
	static const char *const mobilities[] = {"Movable", "Perhaps movable", "Not movable"};
	const json_t *const movable[] = {json_true(), json_null(), json_false()};

	screen_say(screen, "These can still run on the partitions' CPUs:");
	for (size_t mobility = 0; mobility < COUNT_OF(mobilities); mobility++) {
		for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
			auto_free char *heading =
				must_format("%s %s", mobilities[mobility], kinds[kind][1]);

			show_some(screen, intruders, movable[mobility], kinds[kind][0], heading);
		}
	}
}

static size_t count_immovable(json_t *intruders, const char *kind)
{
	size_t count = 0;

	for_each_member(intruder, intruders)
		if (json_is_false(json_object_get(intruder, "movable")) &&
		    same_text(json_get_text(intruder, "kind"), kind))
			count++;
	return count;
}

/* Those that every machine has are told apart, or their number would read as a failure. */
static void sum_up_intruders(struct screen *screen, json_t *intruders)
{
	size_t threads = count_immovable(intruders, "thread");
	size_t irqs = count_immovable(intruders, "irq");
	size_t others = json_array_size(intruders) - threads - irqs;

	if (threads || irqs)
		screen_say(screen,
			   "The kernel will not move %s thread%s and %s IRQ%s off these CPUs. That "
			   "is normal: each CPU has kernel threads, and often device queues, of "
			   "its own.",
			   COUNT_TEXT(threads), PLURAL(threads), COUNT_TEXT(irqs), PLURAL(irqs));
	if (others)
		screen_say(screen, "%s, IRQs and settings that can still use these CPUs: %s.",
			   threads || irqs ? "Other threads" : "Threads", COUNT_TEXT(others));
	screen_say(screen, "'quietcore status --verbose' names them.");
}

void show_intruders(struct screen *screen, const void *status)
{
	json_t *intruders = json_object_get(status, "intruders");

	if (!json_array_size(intruders))
		return;
	screen_gap(screen);
	if (screen->verbose)
		list_intruders(screen, intruders);
	else
		sum_up_intruders(screen, intruders);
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
	if (!is_set(status, "holds") && !same_text(json_get_text(status, "isolation"), "none"))
		return must_copy(
			"The CPUs are set aside, but a service has yet to restart to get them.");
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
		return must_copy("'sudo quietcore teardown' restores the machine.");
	if (is_set(status, "needs_edit"))
		return must_copy("No repair can mend this: change the partition as it says below.");
	if (*config) {
		auto_free char *file = shell_word(config);
		bool restarts = json_array_size(json_object_get(status, "to_restart")) > 0;

		return must_format("'sudo quietcore apply %s%s' makes it match.",
				   restarts ? "--restart " : "", file);
	}
	return must_copy("'sudo quietcore repair' mends it; 'sudo quietcore teardown' restores the "
			 "machine.");
}

static void show_state(struct screen *screen, const void *content)
{
	const json_t *status = content;
	json_t *problems = json_object_get(status, "problems");
	bool has_problems = json_array_size(problems) > 0;
	auto_free char *verdict = verdict_of(status);
	auto_free char *advice = way_out(status);

	screen_emphasise(screen, has_problems ? EMPHASIS_BAD : EMPHASIS_STRONG, verdict);
	if (has_problems) {
		screen_say(screen, "%s", advice);
		screen_gap(screen);
		screen_say(screen, "Drift:");
		screen_list(screen, "  - ", problems);
	}
	screen_list(screen, "Note: ", json_object_get(status, "remarks"));
	if (is_set(status, "up"))
		show_partitions(screen, status);
}

void show_status(struct screen *screen, const json_t *status)
{
	screen_with_ending(screen, show_state, show_intruders, status);
}
