#include "cli/cli.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "render/formats.h"
#include "render/text/screen.h"

#include <stdarg.h>

static bool is_verbose;
static struct strings told_warnings;

void be_verbose(void)
{
	is_verbose = true;
}

struct screen open_screen(FILE *out)
{
	return screen_on(out, is_verbose);
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = must_format_list(format, arguments);

	va_end(arguments);
	terminal_paragraph(stdout, "", text);
}

void tell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	auto_free char *text = must_format_list(format, arguments);

	va_end(arguments);
	auto_free char *printable = must(text_printable(text));

	fflush(stdout);
	/* A log keeps each message on one line, where it can be searched for. */
	if (isatty(STDERR_FILENO))
		terminal_paragraph(stderr, "quietcore: ", printable);
	else
		fprintf(stderr, "quietcore: %s\n", printable);
}

void tell_line(const char *line)
{
	tell("%s", line);
}

void tell_warnings(const struct strings *warnings)
{
	for_each_item(warning, warnings) {
		if (was_told(*warning))
			continue;
		if (note_is_for_the_record(*warning) && !is_verbose)
			continue;
		tell("warning: %s", *warning);
		strings_add(&told_warnings, "%s", *warning);
	}
}

void tell_outcome(const struct outcome *outcome)
{
	tell_warnings(&outcome->warnings);
	for_each_item(kept, &outcome->kept)
		tell("kept what someone else changed: %s.", *kept);
	for (size_t i = 1; i < outcome->failures.count; i++) /* the error itself names the first */
		tell("%s", outcome->failures.items[i]);
}

bool was_told(const char *warning)
{
	return strings_have(&told_warnings, warning);
}

void print_json(const json_t *document)
{
	write_json(document, stdout);
}

json_t *document_new(const char *kind, json_t *body)
{
	json_t *document = json_object();

	json_put(document, "schema", json_integer(JSON_SCHEMA));
	json_put(document, "kind", json_string(kind));
	json_object_update(document, body);
	json_decref(body);
	return document;
}
