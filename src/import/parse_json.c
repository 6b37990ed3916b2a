#include "import/parse_json.h"

#include "base/units.h"

/* Room for LARGEST_JSON of histograms and timelines, the densest that quietcore writes. */
#define MOST_MEMORY (896 * MIB)

/* What Jansson takes from malloc for each, on a 64-bit machine. */
#define OBJECT_BYTES 224
#define ARRAY_BYTES 128
#define NUMBER_BYTES 32
#define STRING_BYTES 80
#define CHARACTER_BYTES 4
/* An array or an object has room for a few members, and then grows by doubling. */
#define FREE_MEMBERS 8
#define MEMBER_BYTES 32

struct scan {
	int depth;
	size_t members[DEEPEST_JSON + 2]; /* so far, at each depth */
	int64_t bytes;
};

static size_t string_length(const char *quote)
{
	const char *end = quote + 1;

	while (*end && *end != '"')
		end += *end == '\\' && end[1] ? 2 : 1;
	return (size_t)(end - quote) + (*end == '"');
}

/* Gives the token's length. */
static size_t scan_token(struct scan *scan, const char *text)
{
	size_t length = 1;

	if (*text == '{' || *text == '[') {
		scan->bytes += *text == '{' ? OBJECT_BYTES : ARRAY_BYTES;
		scan->depth++;
		scan->members[scan->depth] = 1;
	} else if (*text == '}' || *text == ']') {
		scan->depth = MAX(scan->depth - 1, 0);
	} else if (*text == ',') {
		scan->members[scan->depth]++;
		if (scan->members[scan->depth] > FREE_MEMBERS)
			scan->bytes += MEMBER_BYTES;
	} else if (*text == '"') {
		length = string_length(text);
		scan->bytes += STRING_BYTES + CHARACTER_BYTES * (int64_t)length;
	} else if (*text >= '0' && *text <= '9') {
		length = strspn(text, "0123456789.eE+-");
		scan->bytes += NUMBER_BYTES;
	}
	return length;
}

static int check_limits(const char *text, struct error *error)
{
	struct scan scan = {0};

	while (*text) {
		text += scan_token(&scan, text);
		if (scan.depth > DEEPEST_JSON)
			return fail_input(error,
					  "its JSON nests deeper than the limit of %d levels.",
					  DEEPEST_JSON);
		if (scan.bytes > MOST_MEMORY)
			return fail_input(error,
					  "its JSON has so many values that they would take more "
					  "than the limit of %s of memory.",
					  SIZE_TEXT(MOST_MEMORY));
	}
	return 0;
}

/* Each bare NaN or Infinity becomes an empty string, which is no number either. */
static void blank_non_numbers(char *text)
{
	for (char *at = text; *at; at += *at == '"' ? string_length(at) : 1) {
		const char *word = at + (*at == '-');

		if (!starts_with(word, "NaN") && !starts_with(word, "Infinity"))
			continue;
		memset(at, ' ', strspn(at, "-NaInfity"));
		at[0] = at[1] = '"';
	}
}

json_t *parse_json(char *text, bool is_embedded, struct error *error)
{
	size_t flags = is_embedded ? JSON_DISABLE_EOF_CHECK : 0;
	json_error_t fault;

	/* Google Benchmark writes a counter under any name, even "threads", and with any value. */
	if (strstr(text, "\"benchmarks\":"))
		blank_non_numbers(text);
	else
		flags |= JSON_REJECT_DUPLICATES;
	if (check_limits(text, error) < 0)
		return NULL;
	errno = 0;
	auto_json *document = json_loads(text, flags, &fault);

	if (document && strstr(text + fault.position, "\n{")) {
		error_set(error, true, 0,
			  "it holds more than one JSON document. Put each in a file of its own.");
		return NULL;
	}
	if (document)
		return TAKE(document);
	/* Jansson blames the text, or nothing at all, when malloc fails. */
	if (errno == ENOMEM)
		error_set(error, false, 0, "there is not enough memory to read its JSON.");
	else
		error_set(error, true, 0, "it is not valid JSON: line %d: %s.", fault.line,
			  fault.text);
	return NULL;
}
