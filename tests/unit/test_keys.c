#include "spec/file.h"
#include "unit.h"

/* Every field that version 3 of the journal can have, none with its default. */
#define STORED                                                                                     \
	"{'file': 'f.conf', 'housekeeping': '0-1', 'partitions': [{'name': 'feed', "               \
	"'home': 'child', 'cgroup': 'a/b', 'cpus': '2-3', 'mems': '1', 'named_cpus': '2,3', "      \
	"'cores': 2, 'node': 1, 'balance': true, 'balance_is_open': true, "                        \
	"'balanced_for': [5, 6], 'memory': 'bind', 'beside_worker': true, 'unused': true, "        \
	"'shares_housekeeping': true, 'irqs': ['4'], 'units': ['a.service'], 'slice': 'b.slice', " \
	"'dormant': true, 'adopt': {'unit': 'c.service', 'process': [7, 8], 'process_name': 'c', " \
	"'origin': 'd', 'quietcore': '/e', 'threads': ['f*'], 'leaves_cgroup': true, "             \
	"'container': 'g', 'vm': 'h', "                                                            \
	"'by_command': true, 'paused': true}, 'cores_percent': 25, 'near': 'eth0', 'huge_bytes': " \
	"4096, "                                                                                   \
	"'bars_swap': true, 'rules': [{'name': 'i', 'in': 'feed', 'match': ['j*'], 'cpus': '2', "  \
	"'fifo': 80, 'kernel': true, 'each': true, 'rank': 1}], 'vcpus_left_out': 1, "             \
	"'vcpus': [{'cgroup': 'k/vcpu0', 'cpus': '3'}], 'owner': [9, 10], 'scope': 'own', "        \
	"'tune': ['all'], "                                                                        \
	"'shrink_others': true, 'perf_paranoid': -1}]}"

/* The least that is stored as a whole spec. */
static void make_plain(struct spec *spec)
{
	struct partition *partition = spec_add(spec, "plain");

	partition->cgroup = must_copy("plain");
	partition->cpus = cpus_only(1);
	partition->mems = cpus_only(0);
	partition->adoption.unit = must_copy("plain.service");
	spec->housekeeping = cpus_only(0);
}

static void *field_in(const struct spec *spec, const struct keys *keys, const struct key *key)
{
	char *object = keys == &machine_keys ? (char *)&spec->items->machine : (char *)spec->items;

	return object + key->offset;
}

/* Any list of structs. */
struct __attribute__((may_alias)) objects {
	char *items;
	size_t count;
};

static void change(const struct key *key, void *field)
{
	switch (key->type) {
	case KEY_FLAG:
	case KEY_MEMORY_MODE:
		*(bool *)field = true;
		break;
	case KEY_INTEGER:
		*(int64_t *)field = key->unset == key->least ? key->most : key->least;
		break;
	case KEY_TEXT:
		free(*(char **)field);
		*(char **)field = must_copy("changed");
		break;
	case KEY_WORDS:
		strings_add(field, "one");
		strings_add(field, "two words");
		break;
	case KEY_CPU_SET:
		hwloc_bitmap_free(*(cpus_t **)field);
		*(cpus_t **)field = cpus_from_list("2-3,70");
		break;
	case KEY_TASK:
		*(struct task_id *)field = (struct task_id){812, UINT64_C(1) << 40};
		break;
	case KEY_SCOPE:
		*(enum isolation *)field = ISOLATION_OWN;
		break;
	case KEY_HOME:
		*(enum home_kind *)field = HOME_KIND_COUNT - 1;
		break;
	case KEY_OBJECTS:
		*(struct objects *)field =
			(struct objects){must_grow(NULL, 0, key->of_items->object_size), 1};
		for_each_item(inner, key->of_items)
			change(inner, ((struct objects *)field)->items + inner->offset);
		break;
	}
}

static char *show(const struct key *key, const void *field);

static char *show_objects(const struct key *key, const struct objects *list)
{
	auto_strings struct strings fields = {0};

	for (size_t i = 0; i < list->count; i++)
		for_each_item(inner, key->of_items)
			*LIST_ADD(&fields) =
				show(inner,
				     list->items + i * key->of_items->object_size + inner->offset);
	return strings_join(&fields, ";");
}

/* Not through JSON, which is what is being tested. */
static char *show(const struct key *key, const void *field)
{
	switch (key->type) {
	case KEY_FLAG:
	case KEY_MEMORY_MODE:
		return must_format("%d", *(const bool *)field);
	case KEY_INTEGER:
		return must_format("%" PRId64, *(const int64_t *)field);
	case KEY_TEXT:
		return must_copy(*(char *const *)field ? *(char *const *)field : "NULL");
	case KEY_WORDS:
		return strings_join(field, "|");
	case KEY_CPU_SET:
		return *(cpus_t *const *)field ? cpus_to_list(*(cpus_t *const *)field)
					       : must_copy("NULL");
	case KEY_TASK:
		return must_format("%d %" PRIu64, ((const struct task_id *)field)->tid,
				   ((const struct task_id *)field)->born);
	case KEY_SCOPE:
		return must_format("%d", *(const enum isolation *)field);
	case KEY_HOME:
		return must_format("%d", *(const enum home_kind *)field);
	case KEY_OBJECTS:
		return show_objects(key, field);
	}
	return NULL;
}

static void assert_same_fields(const struct keys *keys, const struct spec *left,
			       const struct spec *right)
{
	for_each_item(key, keys) {
		auto_free char *expected = show(key, field_in(left, keys, key));
		auto_free char *actual = show(key, field_in(right, keys, key));

		if (!same_text(expected, actual))
			fail_msg("%s was '%s', and came back as '%s'", key->stored, expected,
				 actual);
	}
}

static void check_row(const struct keys *keys, const struct key *key)
{
	auto_spec struct spec plain = {0};
	auto_spec struct spec changed = {0};
	auto_spec struct spec copy = {0};
	auto_spec struct spec loaded = {0};

	make_plain(&plain);
	make_plain(&changed);
	change(key, field_in(&changed, keys, key));
	auto_json *document = spec_to_json(&changed);

	assert_true(spec_from_json(document, &loaded));
	spec_copy(&copy, &changed);
	assert_same_fields(&partition_keys, &changed, &loaded);
	assert_same_fields(&machine_keys, &changed, &loaded);
	assert_same_fields(keys, &changed, &copy);
	assert_true(spec_equal(&changed, &loaded));
	if (spec_equal(&plain, &changed))
		fail_msg("a change of %s goes unnoticed", key->stored);
}

TEST(every_row_is_stored_loaded_copied_and_compared)
{
	for_each_item(key, &machine_keys)
		check_row(&machine_keys, key);
	for_each_item(key, &partition_keys)
		check_row(&partition_keys, key);
}

static void assert_has_members(json_t *object, json_t *members)
{
	const char *name;
	json_t *value;

	json_object_foreach(members, name, value) {
		if (json_is_object(value))
			assert_has_members(json_object_get(object, name), value);
		else if (!json_equal(json_object_get(object, name), value))
			fail_msg("%s is no longer stored as it was", name);
	}
}

static json_t *first_partition(const json_t *document)
{
	return json_array_get(json_object_get(document, "partitions"), 0);
}

TEST(what_a_journal_has_stored_keeps_its_name_and_form)
{
	auto_spec struct spec spec = {0};
	char text[] = STORED;

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	auto_json *before = json_loads(text, 0, NULL);

	assert_true(spec_from_json(before, &spec));
	auto_json *after = spec_to_json(&spec);

	assert_has_members(first_partition(after), first_partition(before));
}

static void check_needs_value(const char *sections, const struct key *key)
{
	auto_free char *text = must_format("%s%s =\n", sections, key->name);
	auto_free char *expected = must_format("line 3: %s has no value", key->name);
	auto_spec struct spec spec = {0};
	struct error error;

	assert_int_equal(spec_parse("f", text, strlen(text), &spec, &error), -1);
	assert_contains(error.message, expected);
}

TEST(every_key_is_known_to_its_section_and_needs_a_value)
{
	for_each_item(key, &machine_keys)
		if (key->name)
			check_needs_value("[partition a]\n[machine]\n", key);
	for_each_item(key, &partition_keys)
		if (key->name)
			check_needs_value("[machine]\n[partition a]\n", key);
	for_each_item(key, &rule_keys)
		if (key->name)
			check_needs_value("[partition a]\n[threads b]\n", key);
}

RUN_TESTS(CASE(every_row_is_stored_loaded_copied_and_compared),
	  CASE(what_a_journal_has_stored_keeps_its_name_and_form),
	  CASE(every_key_is_known_to_its_section_and_needs_a_value))
