#include "cli/cli.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "render/formats.h"
#include "render/terminal.h"

#include <signal.h>
#include <stdarg.h>

static volatile sig_atomic_t was_interrupted;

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

void tell_warnings(const struct notes *warnings)
{
	for_each_item(warning, warnings)
		tell("warning: %s", *warning);
}

void print_json(const json_t *document)
{
	write_json(document, stdout);
}

json_t *document_new(const char *kind, json_t *body)
{
	json_t *document = must(json_pack("{siss}", "schema", JSON_SCHEMA, "kind", kind));

	json_object_update(document, body);
	json_decref(body);
	return document;
}

static void note_interrupt(int number)
{
	was_interrupted = number;
}

void interrupts_catch(void)
{
	struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART}, hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
		sigaction(SIGHUP, &action, NULL);
}

bool interrupted(void)
{
	return was_interrupted;
}
