#include "cpuset/journal/record.h"

#include "base/alloc.h"

#include <ctype.h>

#define MAGIC "quietcore-journal\t"

static const struct {
	const char *name;
	size_t fields;
} kinds[RECORD_KIND_COUNT] = {
	[RECORD_SPEC] = {"spec", 1},	     [RECORD_READY] = {"ready", 0},
	[RECORD_UNDOING] = {"undoing", 0},   [RECORD_SEEN] = {"seen", 3},
	[RECORD_SET] = {"set", 4},	     [RECORD_CONTROLLER] = {"controller", 0},
	[RECORD_HOME] = {"home", 2},	     [RECORD_GROUP] = {"group", 1},
	[RECORD_RELEASED] = {"released", 1}, [RECORD_STUCK] = {"stuck", 1},
	[RECORD_PIN] = {"pin", 3},	     [RECORD_UNPINNED] = {"unpinned", 1},
	[RECORD_MEMBER] = {"member", 4},     [RECORD_REALTIME] = {"realtime", 4},
	[RECORD_MOVED] = {"moved", 4},	     [RECORD_DELEGATED] = {"delegated", 2},
	[RECORD_STARTED] = {"started", 1},   [RECORD_RELOADED] = {"reloaded", 0},
	[RECORD_BAN] = {"ban", 3},	     [RECORD_FENCED] = {"fenced", 0},
	[RECORD_LAYOUT] = {"layout", 6},     [RECORD_OWNER] = {"owner", 2},
	[RECORD_IRQS] = {"irqs", 1},	     [RECORD_OFFLINE] = {"offline", 1},
	[RECORD_RULED] = {"ruled", 7},	     [RECORD_DEAF] = {"deaf", 1},
};

static bool unescape(char *field)
{
	char *out = field;

	for (; *field; field++) {
		if (*field != '%') {
			*out++ = *field;
			continue;
		}
		if (!isxdigit((unsigned char)field[1]) || !isxdigit((unsigned char)field[2]))
			return false;
		*out++ = (char)strtol((char[]){field[1], field[2], '\0'}, NULL, 16);
		field += 2;
	}
	*out = '\0';
	return true;
}

static bool parse_record(char *line, struct records *records)
{
	const char *name = strsep(&line, "\t");
	const char *fields[RECORD_MOST_FIELDS] = {0};
	size_t count = 0;

	while (line && count < RECORD_MOST_FIELDS) {
		char *field = strsep(&line, "\t");

		if (!unescape(field))
			return false;
		fields[count++] = field;
	}
	if (line)
		return false;
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		if (same_text(name, kinds[kind].name) && count == kinds[kind].fields) {
			records_add(records, kind, fields);
			return true;
		}
	}
	return false;
}

static int parse_header(const char *line, struct records *records, struct error *error)
{
	char *rest = NULL;
	long version = starts_with(line, MAGIC) ? strtol(line + strlen(MAGIC), &rest, 10) : 0;

	if (version > JOURNAL_VERSION)
		return fail(error,
			    "its format is version %ld, and this quietcore knows only up to %d. "
			    "Tear down with the quietcore that set up.",
			    version, JOURNAL_VERSION);
	if (version < 1 || *rest != '\t') {
		records->damaged++;
		return 0;
	}
	records->version = version;
	snprintf(records->boot_id, sizeof(records->boot_id), "%s", rest + 1);
	return 0;
}

int records_parse(const char *text, size_t size, struct records *records, struct error *error)
{
	*records = (struct records){0};
	for (;;) {
		const char *line = text + records->whole_bytes;
		const char *end = memchr(line, '\n', size - records->whole_bytes);

		if (!end)
			return 0;
		size_t length = (size_t)(end - line);
		auto_free char *copy = must(strndup(line, length));
		bool holds_nul = strlen(copy) != length;

		if (line == text) {
			if (parse_header(copy, records, error) < 0)
				return -1;
		} else if (holds_nul || !parse_record(copy, records)) {
			records->damaged++;
		}
		records->whole_bytes += length + 1;
	}
}

void records_add(struct records *records, enum record_kind kind, const char *const *fields)
{
	struct record *record = LIST_ADD(records);

	record->kind = kind;
	for (size_t i = 0; i < RECORD_MOST_FIELDS && i < kinds[kind].fields; i++)
		record->fields[i] = must_copy(fields[i] ? fields[i] : "");
}

void records_add_copy(struct records *records, const struct record *record)
{
	records_add(records, record->kind, (const char *const *)record->fields);
}

void records_add_task(struct records *records, enum record_kind kind, struct task_id task,
		      const char *third, const char *fourth)
{
	auto_free char *tid = must_format("%d", task.tid);
	auto_free char *born = must_format("%" PRIu64, task.born);

	RECORDS_ADD(records, kind, tid, born, third, fourth);
}

struct task_id record_task(const struct record *record)
{
	return (struct task_id){
		.tid = (pid_t)strtol(record->fields[0], NULL, 10),
		.born = strtoull(record->fields[1], NULL, 10),
	};
}

const struct record *records_find(const struct records *records, enum record_kind kind)
{
	for_each_item(record, records)
		if (record->kind == kind)
			return record;
	return NULL;
}

void records_free(struct records *records)
{
	for_each_item(record, records)
		for (size_t i = 0; i < RECORD_MOST_FIELDS; i++)
			free(record->fields[i]);
	free(records->items);
	*records = (struct records){0};
}

void records_print_header(FILE *out, const char *boot_id)
{
	fprintf(out, MAGIC "%d\t%s\n", JOURNAL_VERSION, boot_id);
}

void record_print(FILE *out, const struct record *record)
{
	fputs(kinds[record->kind].name, out);
	for (size_t i = 0; i < kinds[record->kind].fields; i++) {
		fputc('\t', out);
		for (const char *byte = record->fields[i]; *byte; byte++) {
			if (*byte == '%' || (unsigned char)*byte < ' ')
				fprintf(out, "%%%02x", *byte);
			else
				fputc_unlocked(*byte, out);
		}
	}
	fputc('\n', out);
}
