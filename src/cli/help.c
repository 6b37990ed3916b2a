#include "cli/help.h"

#include "base/alloc.h"

#define HELP_INDENT 24

struct help {
	const struct command *command;
	const struct option *options;
	bool folds; /* the options after MORE_OPTIONS are only named */
};

static void show_option(struct screen *screen, const char *name, const char *value,
			const char *text)
{
	auto_free char *usage = must_format("  --%s %s", name, value ?: "");
	bool needs_own_line = strlen(usage) >= HELP_INDENT;
	auto_free char *prefix = must_format("%-*s", HELP_INDENT, needs_own_line ? "" : usage);

	if (needs_own_line)
		screen_unwrapped(screen, "", usage);
	screen_paragraph(screen, prefix, text);
}

static void show_options(struct screen *screen, const struct help *help)
{
	auto_notes struct notes folded = {0};
	bool is_folding = false;

	screen_say(screen, "Options:");
	for (const struct option *option = help->options; option->name; option++) {
		if (option->type == OPTION_DIVIDER)
			is_folding = help->folds;
		else if (is_folding)
			notes_add(&folded, "--%s", option->name);
		else
			show_option(screen, option->name, option->value, option->help);
	}
	show_option(screen, "verbose", NULL, "print every detail, however long");
	show_option(screen, "help", NULL, "show this text");
	if (!folded.count)
		return;
	auto_free char *names = notes_join(&folded, " ");

	screen_say(screen, "--help --verbose also describes: %s", names);
}

static void show_help(struct screen *screen, const void *subject)
{
	const struct help *help = subject;
	const struct command *command = help->command;
	const char *operands = command->operands ?: "";

	screen_say(screen, "Usage: quietcore %s [OPTIONS]%s%s", command->name, *operands ? " " : "",
		   operands);
	screen_gap(screen);
	screen_say(screen, "%s", command->summary);
	screen_gap(screen);
	show_options(screen, help);
	screen_gap(screen);
	screen_say(screen, "Example:");
	screen_unwrapped(screen, "  ", command->example);
}

void print_help(const struct command *command, const struct option *options)
{
	struct screen screen = open_screen(stdout);
	struct help help = {command, options, .folds = false};

	if (!screen.verbose)
		help.folds = screen_lines_for(&screen, show_help, &help) >= SCREEN_LINES;
	show_help(&screen, &help);
}
