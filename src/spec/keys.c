#include "spec/keys.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "machine/containers.h"
#include "machine/devices.h"
#include "machine/settings.h"
#include "machine/systemd_units.h"
#include "machine/topology.h"
#include "spec/partition.h"

#include <ctype.h>
#include <strings.h>

/* The kernel cuts a thread's name to this length. */
#define LONGEST_THREAD_NAME 15
/* Text that is pasted from a web page has these. */
#define NO_BREAK_SPACE "\xc2\xa0"

/* Parsers of the types that keys share. */

static int check_word(const char *word, struct error *error)
{
	auto_free char *printable = must(text_printable(word));

	if (!*word)
		return fail_input(error, "an item is missing. Remove the extra comma.");
	if (!same_text(word, printable))
		return fail_input(error,
				  "'%.80s' holds a control character, or is not UTF-8. "
				  "Remove it, or match it with ?.",
				  printable);
	if (strstr(word, NO_BREAK_SPACE))
		return fail_input(error, "'%.80s' holds a non-breaking space. Type it again.",
				  word);
	if (strchr(word, '"'))
		return fail_input(error, "'%.80s' holds a quotation mark. Remove those.", word);
	return 0;
}

int words_parse(const char *text, struct strings *words, struct error *error)
{
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		word = text_trim(word);
		if (check_word(word, error) < 0)
			return -1;
		strings_add(words, "%s", word);
	}
	return 0;
}

static char *lower_case(const char *text)
{
	char *copy = must_copy(text);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return copy;
}

static int parse_flag(const char *text, bool *flag, struct error *error)
{
	auto_free char *word = lower_case(text);

	*flag = text_has_word("yes true on 1", word, " ");
	if (*flag || text_has_word("no false off 0", word, " "))
		return 0;
	return fail_input(error, "'%.60s' is neither yes nor no. Write one of those.", text);
}

static int parse_scope(const char *text, enum isolation *scope, struct error *error)
{
	auto_free char *word = lower_case(text);

	for (*scope = ISOLATION_OWN; *scope <= ISOLATION_MACHINE; (*scope)++)
		if (same_text(word, isolation_name(*scope)))
			return 0;
	return fail_input(error, "'%.60s' is not a scope. Write machine or own.", text);
}

static int parse_memory(const char *text, bool *binds, struct error *error)
{
	auto_free char *word = lower_case(text);

	*binds = same_text(word, memory_mode_name(true));
	if (*binds || same_text(word, memory_mode_name(false)))
		return 0;
	return fail_input(error, "'%.60s' is neither local nor bind. Write one of those.", text);
}

/* Parsers of single keys. */

static int add_tune(struct machine_options *options, const char *word, struct error *error)
{
	auto_strings struct strings known = {0};

	strings_add(&known, TUNES_ALL);
	for_each_setting(setting)
		if (setting_is_tune(setting))
			strings_add(&known, "%s", setting->name);
	strings_add(&known, TUNES_NONE);
	for_each_item(name, &known) {
		if (strcasecmp(*name, word) == 0) {
			strings_add(&options->tunes, "%s", *name);
			return 0;
		}
	}
	auto_free char *names = strings_join(&known, ", ");

	return fail_input(error, "'%.60s' is not a tune. Choose among %s.", word, names);
}

static int parse_tunes(void *object, const char *text, struct error *error)
{
	struct machine_options *options = object;
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));)
		if (add_tune(options, text_trim(word), error) < 0)
			return -1;
	return 0;
}

static int parse_cpus(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;
	auto_cpus cpus_t *cpus = cpus_parse(text, error);

	if (!cpus)
		return -1;
	partition->named_cpus = must_copy(text);
	return 0;
}

int cores_parse(const char *text, int64_t *count, int64_t *percent, struct error *error)
{
	*count = *percent = 0;
	if (!ends_with(text, "%"))
		return parse_integer(text, 1, CPUS_HIGHEST_NUMBER, count, error);
	auto_free char *number = must(strndup(text, strlen(text) - 1));

	if (parse_integer(text_trim(number), 1, 99, percent, error) == 0)
		return 0;
	return fail_input(error, "'%.60s' is not a whole share from 1%% to 99%%.", text);
}

static int parse_cores(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	return cores_parse(text, &partition->cores, &partition->cores_percent, error);
}

static int parse_near(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (!device_name_is_plain(text))
		return fail_input(error,
				  "'%.60s' is not the name of one device. Write one as in eth0, "
				  "nvme0n1 or 0000:3b:00.0.",
				  text);
	partition->near = must_copy(text);
	return 0;
}

/* The kernel's own files count pages, so a bare number could mean either. */
static int parse_hugepages(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (parse_size(text, &partition->huge_bytes, error) < 0)
		return -1;
	if (partition->huge_bytes && text_is_number(text))
		return fail_input(error, "%s has no unit. Write the pages' total size, as in 512M.",
				  text);
	return 0;
}

static int parse_swap(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;
	bool swaps;

	if (parse_flag(text, &swaps, error) < 0)
		return -1;
	partition->bars_swap = !swaps;
	return 0;
}

/* "4-6" would otherwise be a pattern that matches nothing, and "4 5" too. */
static int parse_irqs(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (words_parse(text, &partition->irqs, error) < 0)
		return -1;
	for_each_item(word, &partition->irqs) {
		bool has_letters = (*word)[strspn(*word, "0123456789- \t")] != '\0';

		if (!has_letters && !text_is_number(*word))
			return fail_input(error,
					  "'%.60s' is not one number. Separate IRQs with commas.",
					  *word);
	}
	return 0;
}

/* A slice, wherever it is named, becomes the partition itself. */
static int parse_slice(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;
	auto_free char *slice = must_format("%s%s", text, unit_is_slice(text) ? "" : ".slice");
	auto_free char *valid = unit_full_name(slice, error);

	if (!valid)
		return -1;
	if (partition->slice)
		return fail_input(error, "a partition is one slice, and this one is %s already.",
				  partition->slice);
	if (strchr(slice, '-'))
		return fail_input(
			error,
			"%s lies inside another slice, as the dash in its name says. Only a "
			"top-level slice can be a partition.",
			slice);
	if (text_has_word("system.slice user.slice", slice, " ") || slice_is_ours(slice))
		return fail_input(error,
				  "%s cannot be a partition. Name its services with units instead.",
				  slice);
	partition->slice = TAKE(slice);
	return 0;
}

static int add_unit(struct partition *partition, const char *name, struct error *error)
{
	auto_free char *unit = unit_full_name(name, error);

	if (!unit)
		return -1;
	if (unit_is_slice(unit))
		return parse_slice(partition, unit, error);
	if (!ends_with(unit, ".service"))
		return fail_input(
			error,
			"%s is no service, and only a service can be started in a slice. A "
			"running scope can be named with adopt.",
			unit);
	strings_add(&partition->units, "%s", unit);
	return 0;
}

/* systemd's own lists have spaces between the names. */
static int parse_units(void *object, const char *text, struct error *error)
{
	auto_free char *copy = must_copy(text);

	for (char *rest = copy, *name; (name = strsep(&rest, ", \t"));)
		if (*name && add_unit(object, name, error) < 0)
			return -1;
	return 0;
}

static int parse_adopt(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;
	auto_free char *unit = unit_full_name(text, error);

	if (!unit)
		return -1;
	if (text_is_number(text))
		return fail_input(error, "%s is no unit. For a process, run 'quietcore adopt %s'.",
				  text, text);
	if (unit_is_slice(unit))
		return parse_slice(partition, unit, error);
	if (!cgroup_is_unit(unit) || same_text(unit, "init.scope"))
		return fail_input(error, "%s cannot be adopted. Name a service or a scope.", unit);
	partition->adoption.unit = TAKE(unit);
	return 0;
}

static int parse_container(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (container_check_name(text, error) < 0)
		return -1;
	partition->adoption.container = must_copy(text);
	return 0;
}

static int parse_vm(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (check_word(text, error) < 0 || vm_check_name(text, error) < 0)
		return -1;
	partition->adoption.vm = must_copy(text);
	return 0;
}

int patterns_check_length(const struct strings *patterns, struct error *error)
{
	for_each_item(pattern, patterns)
		if (!strpbrk(*pattern, "*[\\") && strlen(*pattern) > LONGEST_THREAD_NAME)
			return fail_input(
				error,
				"no thread can be named '%.60s', as the kernel keeps %d bytes "
				"of a name. %s '%.*s'.",
				*pattern, LONGEST_THREAD_NAME,
				strchr(*pattern, ' ') ? "Separate names with commas, or write"
						      : "Write",
				LONGEST_THREAD_NAME, *pattern);
	return 0;
}

static int parse_threads(void *object, const char *text, struct error *error)
{
	struct partition *partition = object;

	if (words_parse(text, &partition->adoption.threads, error) < 0)
		return -1;
	return patterns_check_length(&partition->adoption.threads, error);
}

static int parse_rule_cpus(void *object, const char *text, struct error *error)
{
	struct rule *rule = object;

	rule->each = strcasecmp(text, "each") == 0;
	if (rule->each)
		return 0;
	rule->cpus = cpus_parse(text, error);
	return rule->cpus ? 0 : fail_append(error, " Write each, or a list of CPUs.");
}

/* The tables. An error lists the keys in this order. */

/* clang-format off */
#define TYPE_OF(field) _Generic((field), \
	bool: KEY_FLAG, \
	int64_t: KEY_INTEGER, \
	char *: KEY_TEXT, \
	struct strings: KEY_WORDS, \
	cpus_t *: KEY_CPU_SET, \
	struct task_id: KEY_TASK)
/* clang-format on */

/* A row's type and offset. The type follows from the member's, so the two cannot disagree. */
#define FIELD(owner, member)                                                                       \
	.type = TYPE_OF(((owner *)NULL)->member), .offset = offsetof(owner, member)
#define MACHINE(member) FIELD(struct machine_options, member)
#define PARTITION(member) FIELD(struct partition, member)
#define ADOPTION(member) PARTITION(adoption.member), .stored_in = "adopt"
#define RULE(member) FIELD(struct rule, member)
#define OBJECTS(member, keys) offsetof(struct partition, member), KEY_OBJECTS, .of_items = &(keys)

static const struct key rule_rows[] = {
	{NULL, "name", RULE(name)},
	{"in", "in", RULE(in)},
	{"match", "match", RULE(patterns), .takes_patterns = true},
	{"cpus", "cpus", RULE(cpus), .parse = parse_rule_cpus},
	{"fifo", "fifo", RULE(fifo), .least = 1, .most = 99},
	{"kernel", "kernel", RULE(kernel), .needs_machine_scope = true},
	{NULL, "each", RULE(each)},
	{NULL, "rank", RULE(rank)},
};

const struct keys rule_keys = {rule_rows, COUNT_OF(rule_rows), sizeof(struct rule)};

static const struct key vcpu_rows[] = {
	{NULL, "cgroup", FIELD(struct vcpu, cgroup)},
	{NULL, "cpus", FIELD(struct vcpu, cpus)},
};

static const struct keys vcpu_keys = {vcpu_rows, COUNT_OF(vcpu_rows), sizeof(struct vcpu)};

static const struct key machine_rows[] = {
	{"scope", "scope", offsetof(struct machine_options, scope), .type = KEY_SCOPE},
	{"tune", "tune", MACHINE(tunes), .parse = parse_tunes, .needs_machine_scope = true},
	{"perf-paranoid", "perf_paranoid", MACHINE(perf_paranoid), .least = -1, .most = 4,
	 .unset = NO_PERF_PARANOID, .omits_unset = true},
	{"shrink-others", "shrink_others", MACHINE(shrink_others), .needs_machine_scope = true},
};

static const struct key partition_rows[] = {
	{NULL, "name", PARTITION(name)},

	{"cpus", "named_cpus", PARTITION(named_cpus), .parse = parse_cpus},
	{"cores", "cores", PARTITION(cores), .parse = parse_cores, .least = 1},
	{"node", "node", PARTITION(node), .most = HIGHEST_NODE, .unset = NO_NODE},
	{"near", "near", PARTITION(near), .parse = parse_near},
	{"balance", "balance", PARTITION(balanced)},
	{"memory", "memory", offsetof(struct partition, binds_memory), .type = KEY_MEMORY_MODE},
	{"hugepages", "huge_bytes", PARTITION(huge_bytes), .parse = parse_hugepages, .least = 1,
	 .needs_machine_scope = true},
	{"swap", "bars_swap", PARTITION(bars_swap), .parse = parse_swap,
	 .needs_machine_scope = true},
	{"irqs", "irqs", PARTITION(irqs), .parse = parse_irqs, .needs_machine_scope = true,
	 .takes_patterns = true},
	{"units", "units", PARTITION(units), .parse = parse_units, .needs_machine_scope = true},
	{"slice", "slice", PARTITION(slice), .parse = parse_slice, .needs_machine_scope = true},
	{"adopt", "unit", ADOPTION(unit), .parse = parse_adopt, .needs_machine_scope = true},
	{"container", "container", ADOPTION(container), .parse = parse_container,
	 .needs_machine_scope = true},
	{"vm", "vm", ADOPTION(vm), .parse = parse_vm, .needs_machine_scope = true,
	 .takes_patterns = true},
	{"threads", "threads", ADOPTION(threads), .parse = parse_threads,
	 .needs_machine_scope = true, .takes_patterns = true},
	{"leave-cgroup", "leaves_cgroup", ADOPTION(leaves_cgroup), .needs_machine_scope = true},

	/* What follows from a command, or from the keys. */
	{NULL, "cores_percent", PARTITION(cores_percent), .least = 1},
	{NULL, "rules", OBJECTS(rules, rule_keys)},
	{NULL, "process", ADOPTION(process)},
	{NULL, "process_name", ADOPTION(process_name)},
	{NULL, "origin", ADOPTION(origin)},
	{NULL, "quietcore", ADOPTION(quietcore)},
	{NULL, "by_command", ADOPTION(by_command)},
	{NULL, "paused", ADOPTION(is_paused)},
	{NULL, "balance_is_open", PARTITION(balance_is_open)},
	{NULL, "beside_worker", PARTITION(beside_worker)},
	{NULL, "unused", PARTITION(unused)},
	{NULL, "owner", PARTITION(owner)},

	/* Where it was placed. */
	{NULL, "cpus", PARTITION(cpus)},
	{NULL, "mems", PARTITION(mems)},
	{NULL, "shares_housekeeping", PARTITION(shares_housekeeping)},
	{NULL, "home", offsetof(struct partition, home), .type = KEY_HOME},
	{NULL, "cgroup", PARTITION(cgroup)},
	{NULL, "vcpus", OBJECTS(vcpus, vcpu_keys)},
	{NULL, "vcpus_left_out", PARTITION(vcpus_left_out), .least = 1},
	{NULL, "balanced_for", PARTITION(balanced_for)},
	{NULL, "dormant", PARTITION(dormant)},
};

_Static_assert(MAX(COUNT_OF(machine_rows), COUNT_OF(partition_rows)) <= MOST_ROWS,
	       "raise MOST_ROWS");

const struct keys machine_keys = {machine_rows, COUNT_OF(machine_rows),
				  sizeof(struct machine_options)};
const struct keys partition_keys = {partition_rows, COUNT_OF(partition_rows),
				    sizeof(struct partition)};

/* What follows from a row. */

static void *field_of(const struct key *key, const void *object)
{
	return (char *)object + key->offset;
}

/* What any list of structs looks like. */
struct __attribute__((may_alias)) objects {
	char *items;
	size_t count;
};

static void *item_of(const struct key *key, const struct objects *list, size_t index)
{
	return list->items + index * key->of_items->object_size;
}

static void *add_item(const struct key *key, struct objects *list)
{
	list->items = must_grow(list->items, list->count, key->of_items->object_size);
	return item_of(key, list, list->count++);
}

const struct key *keys_find(const struct keys *keys, const char *name)
{
	for_each_item(key, keys)
		if (key->name && strcasecmp(key->name, name) == 0)
			return key;
	return NULL;
}

const struct key *keys_require(const struct keys *keys, const char *name, struct error *error)
{
	const struct key *found = keys_find(keys, name);

	if (found)
		return found;
	auto_free char *unknown = lower_case(name);
	auto_strings struct strings known = {0};
	const char *near = NULL;

	for_each_item(key, keys) {
		if (!key->name)
			continue;
		strings_add(&known, "%s", key->name);
		near = text_nearer_name(unknown, near, key->name);
	}
	auto_free char *list = strings_join(&known, ", ");

	error_set(error, true, 0, "this section has no key '%.60s'.", unknown);
	if (near)
		error_append(error, " Did you mean %s?", near);
	error_append(error, " Its keys are %s.", list);
	return NULL;
}

static bool asks_for_something(const struct key *key, const void *field)
{
	switch (key->type) {
	case KEY_FLAG:
	case KEY_MEMORY_MODE:
		return *(const bool *)field;
	case KEY_INTEGER:
		return *(const int64_t *)field != key->unset;
	case KEY_TEXT:
		return *(char *const *)field != NULL;
	case KEY_WORDS:
		return ((const struct strings *)field)->count > 0;
	case KEY_CPU_SET:
		return *(cpus_t *const *)field != NULL;
	case KEY_TASK:
		return ((const struct task_id *)field)->tid != 0;
	case KEY_OBJECTS:
		return ((const struct objects *)field)->count > 0;
	case KEY_SCOPE:
	case KEY_HOME:
		break;
	}
	return true;
}

const struct key *keys_beyond_own_scope(const struct keys *keys, const void *object)
{
	for_each_item(key, keys)
		if (key->needs_machine_scope && asks_for_something(key, field_of(key, object)))
			return key;
	return NULL;
}

void keys_preset(const struct keys *keys, void *object)
{
	for_each_item(key, keys) {
		if (key->type == KEY_INTEGER)
			*(int64_t *)field_of(key, object) = key->unset;
		if (key->type == KEY_SCOPE)
			*(enum isolation *)field_of(key, object) = ISOLATION_MACHINE;
	}
}

int keys_parse(const struct keys *keys, void *object, const char *name, const char *text,
	       struct error *error)
{
	const struct key *key = keys_require(keys, name, error);

	if (!key)
		return -1;
	if (key->parse)
		return key->parse(object, text, error);
	void *field = field_of(key, object);

	switch (key->type) {
	case KEY_FLAG:
		return parse_flag(text, field, error);
	case KEY_INTEGER:
		return parse_integer(text, key->least, key->most, field, error);
	case KEY_TEXT:
		*(char **)field = must_copy(text);
		return 0;
	case KEY_WORDS:
		return words_parse(text, field, error);
	case KEY_CPU_SET:
		*(cpus_t **)field = cpus_parse(text, error);
		return *(cpus_t **)field ? 0 : -1;
	case KEY_SCOPE:
		return parse_scope(text, field, error);
	case KEY_MEMORY_MODE:
		return parse_memory(text, field, error);
	case KEY_TASK:
	case KEY_HOME:
	case KEY_OBJECTS:
		break;
	}
	return fail_input(error, "quietcore chooses this itself. Leave it out.");
}

static json_t *integer_to_json(const struct key *key, int64_t value)
{
	if (value != key->unset || value == 0)
		return json_integer(value);
	return key->omits_unset ? NULL : json_null();
}

static json_t *cpu_set_to_json(const cpus_t *cpus)
{
	auto_free char *list = cpus ? cpus_to_list(cpus) : NULL;

	return json_text(list);
}

static json_t *task_to_json(const struct task_id *task)
{
	return task->tid ? json_pack("[i, I]", task->tid, (json_int_t)task->born) : NULL;
}

static json_t *objects_to_json(const struct key *key, const struct objects *list)
{
	json_t *array = list->count ? json_array() : NULL;

	for (size_t i = 0; i < list->count; i++) {
		json_push(array, json_object());
		keys_store(key->of_items, item_of(key, list, i), json_array_get(array, i));
	}
	return array;
}

/* NULL for a value that is left out. */
static json_t *field_to_json(const struct key *key, const void *field)
{
	switch (key->type) {
	case KEY_FLAG:
		return json_boolean(*(const bool *)field);
	case KEY_INTEGER:
		return integer_to_json(key, *(const int64_t *)field);
	case KEY_TEXT:
		return json_text(*(char *const *)field);
	case KEY_WORDS:
		return json_notes(field);
	case KEY_CPU_SET:
		return cpu_set_to_json(*(cpus_t *const *)field);
	case KEY_TASK:
		return task_to_json(field);
	case KEY_SCOPE:
		return json_string(isolation_name(*(const enum isolation *)field));
	case KEY_MEMORY_MODE:
		return json_string(memory_mode_name(*(const bool *)field));
	case KEY_HOME:
		return json_string(home_names[*(const enum home_kind *)field]);
	case KEY_OBJECTS:
		return objects_to_json(key, field);
	}
	return NULL;
}

void keys_store(const struct keys *keys, const void *object, json_t *json)
{
	for_each_item(key, keys) {
		json_t *value = field_to_json(key, field_of(key, object));

		if (!value)
			continue;
		if (key->stored_in && !json_object_get(json, key->stored_in))
			json_put(json, key->stored_in, json_object());
		json_t *holder = key->stored_in ? json_object_get(json, key->stored_in) : json;

		json_put(holder, key->stored, value);
	}
}

/* value is NULL where it was not stored. */
static void field_from_json(const struct key *key, void *field, json_t *value)
{
	const char *text = json_string_value(value);

	switch (key->type) {
	case KEY_FLAG:
		*(bool *)field = json_is_true(value);
		break;
	case KEY_INTEGER:
		*(int64_t *)field = json_is_integer(value) ? json_integer_value(value) : key->unset;
		break;
	case KEY_TEXT:
		*(char **)field = must_copy_optional(text);
		break;
	case KEY_WORDS:
		for_each_member(word, value)
			if (json_is_string(word))
				strings_add(field, "%s", json_string_value(word));
		break;
	case KEY_CPU_SET:
		*(cpus_t **)field = text ? cpus_from_list_or_empty(text) : NULL;
		break;
	case KEY_TASK:
		*(struct task_id *)field = (struct task_id){
			.tid = (pid_t)json_integer_value(json_array_get(value, 0)),
			.born = (uint64_t)json_integer_value(json_array_get(value, 1)),
		};
		break;
	case KEY_SCOPE:
		*(enum isolation *)field = ISOLATION_MACHINE;
		if (same_text(text, isolation_name(ISOLATION_OWN)))
			*(enum isolation *)field = ISOLATION_OWN;
		break;
	case KEY_MEMORY_MODE:
		/* Memory was always bound while no mode was stored. */
		*(bool *)field = !same_text(text, memory_mode_name(false));
		break;
	case KEY_HOME:
		*(enum home_kind *)field = home_named(text);
		break;
	case KEY_OBJECTS:
		for_each_member(item, value)
			keys_load(key->of_items, add_item(key, field), item);
		break;
	}
}

void keys_load(const struct keys *keys, void *object, const json_t *json)
{
	for_each_item(key, keys) {
		const json_t *holder =
			key->stored_in ? json_object_get(json, key->stored_in) : json;

		field_from_json(key, field_of(key, object), json_object_get(holder, key->stored));
	}
}

static void unshare_objects(const struct key *key, struct objects *list)
{
	struct objects shared = *list;

	*list = (struct objects){0};
	for (size_t i = 0; i < shared.count; i++)
		keys_unshare(key->of_items, memcpy(add_item(key, list), item_of(key, &shared, i),
						   key->of_items->object_size));
}

static void free_objects(const struct key *key, struct objects *list)
{
	for (size_t i = 0; i < list->count; i++)
		keys_free(key->of_items, item_of(key, list, i));
	free(list->items);
}

void keys_unshare(const struct keys *keys, void *object)
{
	for_each_item(key, keys) {
		void *field = field_of(key, object);

		if (key->type == KEY_TEXT)
			*(char **)field = must_copy_optional(*(char **)field);
		if (key->type == KEY_WORDS)
			*(struct strings *)field = strings_copy(field);
		if (key->type == KEY_CPU_SET && *(cpus_t **)field)
			*(cpus_t **)field = cpus_copy(*(cpus_t **)field);
		if (key->type == KEY_OBJECTS)
			unshare_objects(key, field);
	}
}

void keys_free(const struct keys *keys, void *object)
{
	for_each_item(key, keys) {
		void *field = field_of(key, object);

		if (key->type == KEY_TEXT)
			free(*(char **)field);
		if (key->type == KEY_WORDS)
			strings_free(field);
		if (key->type == KEY_CPU_SET)
			hwloc_bitmap_free(*(cpus_t **)field);
		if (key->type == KEY_OBJECTS)
			free_objects(key, field);
	}
}
