#include "spec/file.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "spec/keys.h"
#include "spec/program.h"
#include "spec/rules.h"
#include "spec/spec.h"

#include <fcntl.h>
#include <ini.h>
#include <strings.h>

#define LARGEST_FILE MIB
#define LONGEST_LINE 4000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Debian's inih takes its line length from this variable. Other builds fix it at 200 bytes. */
extern int ini_max_line __attribute__((weak));

/* Where a section's keys go. */
struct section {
	const struct keys *keys; /* NULL before the first */
	void *object;
	int *key_lines; /* by row */
};

struct parser {
	struct spec *spec;
	const char *cursor;
	const char *end;
	int line;
	struct section section; /* the one that is open */
	struct {
		struct machine_options options;
		int line;
		int key_lines[MOST_ROWS];
	} machine;
	struct {
		struct rule *items; /* until their partitions are known */
		size_t count;
	} rules;
	struct error *error;
	bool failed;
};

static int open_machine(struct parser *parser)
{
	if (parser->machine.line)
		return fail_input(parser->error,
				  "[machine] is on line %d already. Put its keys together there.",
				  parser->machine.line);
	parser->machine.line = parser->line;
	parser->section = (struct section){&machine_keys, &parser->machine.options,
					   parser->machine.key_lines};
	return 0;
}

static int open_partition(struct parser *parser, const char *name)
{
	if (!*name)
		return fail_input(parser->error,
				  "this partition has no name. Write one as in [partition feed].");
	if (name_check(parser->spec, name, parser->error) < 0)
		return -1;
	struct partition *partition = spec_add(parser->spec, name);

	partition->line = parser->line;
	parser->section = (struct section){&partition_keys, partition, partition->key_lines};
	return 0;
}

static int open_rule(struct parser *parser, const char *name)
{
	auto_free char *plain = name_from_text(name);

	if (!same_text(name, plain))
		return fail_input(parser->error,
				  "this rule needs a name of letters, digits, _ and -, as in "
				  "[threads matchers].");
	for_each_item(other, &parser->rules)
		if (strcasecmp(other->name, name) == 0)
			return fail_input(parser->error,
					  "there is a rule '%s' already, on line %d. Give each its "
					  "own name.",
					  other->name, other->line);
	if (parser->rules.count >= MOST_RULES)
		return fail_input(parser->error, "there can be at most %d rules. Merge some.",
				  MOST_RULES);
	struct rule *rule = LIST_ADD(&parser->rules);

	rule->name = TAKE(plain);
	rule->line = parser->line;
	rule->rank = (int64_t)parser->rules.count;
	parser->section = (struct section){&rule_keys, rule, rule->key_lines};
	return 0;
}

/* inih says nothing of an empty or repeated section, and cuts a long name short. */
static int open_section(struct parser *parser, char *line)
{
	if (!ends_with(line, "]"))
		return fail_input(parser->error,
				  "a section's line must end in ']', as in [partition feed].");
	line[strlen(line) - 1] = '\0';
	char *rest = text_trim(line + 1);
	const char *kind = strsep(&rest, " \t");

	if (strcasecmp(kind, "partition") == 0)
		return open_partition(parser, rest ? text_trim(rest) : "");
	if (strcasecmp(kind, "threads") == 0)
		return open_rule(parser, rest ? text_trim(rest) : "");
	if (strcasecmp(kind, "machine") == 0 && !rest)
		return open_machine(parser);
	return fail_input(parser->error,
			  "there is no section [%.60s%s%.60s]. Write [machine], [partition NAME] "
			  "or [threads NAME].",
			  kind, rest ? " " : "", rest ? rest : "");
}

/* Either sign starts one wherever it stands, except inside a name such as worker#1. */
static void cut_comment(const struct keys *keys, char *line)
{
	auto_free char *name = must(strndup(line, strcspn(line, "=:")));
	const struct key *key = keys ? keys_find(keys, text_trim(name)) : NULL;
	bool has_patterns = key && key->takes_patterns;
	char *sign = strpbrk(line, ";#");

	while (sign && has_patterns && !strchr(" \t", sign[-1]))
		sign = strpbrk(sign + 1, ";#");
	if (sign)
		*sign = '\0';
}

static int take_line(struct parser *parser, char *buffer, int room)
{
	const char *start = parser->cursor;
	size_t length = strcspn(start, "\r\n");
	const char *next = start + length;

	parser->line++;
	if (next < parser->end && *next == '\0')
		return fail_input(parser->error, "it holds a NUL byte. Save the file as UTF-8 "
						 "text, not as UTF-16.");
	if (starts_with(next, "\r\n"))
		next++;
	parser->cursor = next + 1;
	auto_free char *copy = must(strndup(start, length));

	cut_comment(parser->section.keys, copy);
	char *content = text_trim(copy);
	int longest = MIN(LONGEST_LINE, room - 2);

	if (length > LONGEST_LINE || strlen(content) > (size_t)longest)
		return fail_input(parser->error,
				  "it is %zu bytes long, and the limit is %d. Shorten it with "
				  "ranges such as 2-30:2, or patterns such as eth0-*.",
				  length, longest);
	/* Trimmed, as inih would take an indented key for more of the last value. */
	snprintf(buffer, (size_t)room, "%s\n", content);
	if (*content == '[')
		return open_section(parser, content);
	return 0;
}

static char *supply_line(char *buffer, int room, void *context)
{
	struct parser *parser = context;

	if (parser->failed || parser->cursor >= parser->end)
		return NULL;
	parser->failed = take_line(parser, buffer, room) < 0;
	return parser->failed ? NULL : buffer;
}

static int take_pair(const struct parser *parser, const char *name, const char *value)
{
	const struct section *section = &parser->section;
	struct error *error = parser->error;

	if (!section->keys)
		return fail_input(error,
				  "'%.60s' stands before any section. Put it under [machine] or "
				  "[partition NAME].",
				  name);
	const struct key *key = keys_require(section->keys, name, error);

	if (!key)
		return -1;
	int *line = &section->key_lines[key - section->keys->items];

	if (*line)
		return fail_input(error,
				  "%s is given twice, first on line %d. Keep one; a list takes "
				  "commas.",
				  key->name, *line);
	if (!*value)
		return fail_input(error, "%s has no value. Give one, or remove the line.",
				  key->name);
	*line = parser->line;
	if (keys_parse(section->keys, section->object, name, value, error) < 0)
		return fail_prepend(error, "%s: ", key->name);
	return 0;
}

/* As people write a value in a shell's files. */
static char *without_quotes(const char *value)
{
	size_t length = strlen(value);

	if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0])
		return must(strndup(value + 1, length - 2));
	return must_copy(value);
}

static int handle_pair(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;
	auto_free char *bare = without_quotes(value);

	(void)section;
	parser->failed = take_pair(parser, key, bare) < 0;
	return 1;
}

static int read_lines(struct parser *parser)
{
	if (&ini_max_line)
		ini_max_line = LONGEST_LINE + 2;
	int bad_line = ini_parse_stream(supply_line, parser, handle_pair, parser);

	if (bad_line) {
		parser->line = bad_line;
		return fail_input(parser->error,
				  "it is neither a section nor KEY = VALUE. Start a comment with ; "
				  "or #, and keep a value on one line.");
	}
	return parser->failed ? -1 : 0;
}

static void refuse_in_own_scope(const char *subject, struct error *error)
{
	error_set(error, true, 0,
		  "%s needs machine scope, as own scope changes nothing but its cpusets. "
		  "Remove that line, or the line 'scope = own'.",
		  subject);
}

static int check_machine(const struct parser *parser)
{
	const struct machine_options *options = &parser->machine.options;
	const struct key *key = keys_beyond_own_scope(&machine_keys, options);

	if (!key || options->scope == ISOLATION_MACHINE)
		return 0;
	refuse_in_own_scope(key->name, parser->error);
	return fail_prepend(parser->error, "%s: line %d: ", parser->spec->file,
			    parser->machine.key_lines[key - machine_keys.items]);
}

/* Checks that its keys go together, and fills in what was left out. */
static int finish_partition(const struct spec *spec, struct partition *partition,
			    struct error *error)
{
	int cpus_line = partition_key_line(partition, "cpus");
	bool has_cores = partition_key_line(partition, "cores");

	partition->cores_given = has_cores;
	partition->balance_is_open = !partition_key_line(partition, "balance");
	if (cpus_line && (has_cores || partition->node != NO_NODE)) {
		error_set(error, true, 0,
			  "give either cpus, which is on line %d, or cores and node.", cpus_line);
		return spec_blame(spec, partition, has_cores ? "cores" : "node", error);
	}
	if (partition->near && (cpus_line || partition->node != NO_NODE)) {
		error_set(error, true, 0, "give either near or %s.", cpus_line ? "cpus" : "node");
		return spec_blame(spec, partition, "near", error);
	}
	if (!cpus_line && !has_cores)
		partition->cores = 1;
	for_each_item(key, &partition_keys) {
		if (partition->machine.scope == ISOLATION_MACHINE || !key->needs_machine_scope)
			continue;
		if (partition_key_line(partition, key->name)) {
			refuse_in_own_scope("it", error);
			return spec_blame(spec, partition, key->name, error);
		}
	}
	return workload_check(spec, partition, error);
}

static struct partition *partition_for(const struct spec *spec, const struct rule *rule,
				       struct error *error)
{
	auto_free char *names = spec_names(spec);

	for_each_item(partition, spec)
		if (rule->in ? strcasecmp(rule->in, partition->name) == 0 : spec->count == 1)
			return partition;
	if (rule->in)
		error_set(error, true, 0, "this file has no partition '%.80s'. It has %.500s.",
			  rule->in, names);
	else
		error_set(error, true, 0,
			  "this rule names no partition. Add 'in = NAME', with one of %.500s.",
			  names);
	return NULL;
}

/* Moves the rule into its partition. */
static int finish_rule(const struct spec *spec, struct rule *rule, struct error *error)
{
	struct partition *partition = partition_for(spec, rule, error);

	if (!partition)
		return rule_blame(spec, rule, "in", error);
	if (rule->kernel && partition->machine.scope != ISOLATION_MACHINE) {
		refuse_in_own_scope("it", error);
		return rule_blame(spec, rule, "kernel", error);
	}
	if (rule_check(spec, partition, rule, error) < 0)
		return -1;
	*LIST_ADD(&partition->rules) = *rule;
	*rule = (struct rule){0};
	return 0;
}

static int finish(struct parser *parser)
{
	struct spec *spec = parser->spec;

	if (check_machine(parser) < 0)
		return -1;
	if (!spec->count)
		return fail_input(parser->error,
				  "%s: it names no partition. Add one, as in [partition worker] "
				  "with cores = 1; 'quietcore teardown' removes them all.",
				  spec->file);
	for_each_item(partition, spec) {
		machine_options_copy(&partition->machine, &parser->machine.options);
		if (finish_partition(spec, partition, parser->error) < 0)
			return -1;
	}
	for_each_item(rule, &parser->rules)
		if (finish_rule(spec, rule, parser->error) < 0)
			return -1;
	return workloads_check_apart(spec, parser->error);
}

int spec_parse(const char *path, const char *text, size_t size, struct spec *spec,
	       struct error *error)
{
	struct parser parser = {
		.spec = spec,
		.cursor = text,
		.end = text + size,
		.error = error,
	};
	int status;

	*spec = (struct spec){.file = must_copy(path)};
	keys_preset(&machine_keys, &parser.machine.options);
	if (starts_with(text, BYTE_ORDER_MARK))
		parser.cursor += strlen(BYTE_ORDER_MARK);
	if (read_lines(&parser) < 0)
		status = fail_prepend(error, "%s: line %d: ", path, parser.line);
	else
		status = finish(&parser);
	keys_free(&machine_keys, &parser.machine.options);
	for_each_item(rule, &parser.rules)
		keys_free(&rule_keys, rule);
	free(parser.rules.items);
	return status;
}

int spec_read_file(const char *path, struct spec *spec, struct error *error)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size;

	*spec = (struct spec){0};
	if (fd < 0)
		return fail_input_errno(error, "cannot read %s", path);
	auto_free char *text = file_slurp(fd, LARGEST_FILE, &size);

	if (!text && errno == EFBIG)
		return fail_input(
			error,
			"%s: it is larger than %s, the limit for a spec. Check that it is "
			"the right file.",
			path, SIZE_TEXT(LARGEST_FILE));
	if (!text)
		return fail_input_errno(error, "cannot read %s", path);
	return spec_parse(path, text, size, spec, error);
}
