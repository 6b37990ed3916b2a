#include "cli/options.h"

#include "base/alloc.h"
#include "base/text.h"
#include "spec/flags.h"

/* The text of a command's --help. */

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
	auto_strings struct strings folded = {0};
	bool is_folding = false;

	screen_say(screen, "Options:");
	for (const struct option *option = help->options; option->name; option++) {
		if (option->type == OPTION_DIVIDER)
			is_folding = help->folds;
		else if (is_folding)
			strings_add(&folded, "--%s", option->name);
		else
			show_option(screen, option->name, option->value, option->help);
	}
	show_option(screen, "verbose", NULL, "print every detail, however long");
	show_option(screen, "help", NULL, "show this text");
	if (!folded.count)
		return;
	auto_free char *names = strings_join(&folded, " ");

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

static void print_help(const struct command *command, const struct option *options)
{
	struct screen screen = open_screen(stdout);
	struct help help = {command, options, .folds = false};

	if (!screen.verbose)
		help.folds = screen_lines_for(&screen, show_help, &help) >= SCREEN_LINES;
	show_help(&screen, &help);
}

static const struct option *find_option(const struct command *command, const struct option *options,
					const char *word, struct error *error)
{
	size_t dashes = strspn(word, "-");
	auto_free char *name = must(strndup(word + dashes, strcspn(word + dashes, "=")));
	const char *near = text_nearer_name(name, NULL, "verbose");

	for (const struct option *option = options; option->name; option++) {
		if (option->type == OPTION_DIVIDER)
			continue;
		if (same_text(option->name, name) && dashes == 2)
			return option;
		near = text_nearer_name(name, near, option->name);
	}
	error_set(error, true, 0, "%s has no option '%.60s'.", command->name, word);
	if (near)
		error_append(error, " Did you mean --%s?", near);
	error_append(error, " See 'quietcore %s --help'.", command->name);
	return NULL;
}

static int check_range(const struct option *option, const char *text,
		       struct short_text (*format)(double), struct error *error)
{
	int64_t value = *(int64_t *)option->target;

	if (value >= option->lowest && value <= option->highest)
		return 0;
	return fail_input(error, "'%.60s' is out of range: give from %s to %s.", text,
			  format((double)option->lowest).text,
			  format((double)option->highest).text);
}

static int store(const struct option *option, const char *text, struct error *error)
{
	switch (option->type) {
	case OPTION_FLAG:
		*(bool *)option->target = true;
		return text ? fail_input(error, "it takes no value.") : 0;
	case OPTION_INTEGER:
		return parse_integer(text, option->lowest, option->highest, option->target, error);
	case OPTION_DURATION:
		if (parse_duration(text, option->target, error) < 0)
			return -1;
		return check_range(option, text, format_duration, error);
	case OPTION_SIZE:
		if (parse_size(text, option->target, error) < 0)
			return -1;
		return check_range(option, text, format_size, error);
	case OPTION_CORES:
		return flags_parse_cores(option->target, text, error);
	case OPTION_LIST:
		*LIST_ADD((struct strings *)option->target) = must_copy(text);
		return 0;
	case OPTION_CHOICE:
		if (!text_has_word(option->value, text, "|"))
			return fail_input(error, "'%.60s' is not one of %s.", text, option->value);
		break;
	case OPTION_TEXT:
	case OPTION_DIVIDER:
		break;
	}
	*(const char **)option->target = text;
	return 0;
}

/* rest is what follows --help, where --verbose may yet come. */
static _Noreturn void give_help(const struct command *command, const struct option *options,
				char **rest)
{
	for (; *rest; rest++)
		if (same_text(*rest, "--verbose"))
			be_verbose();
	print_help(command, options);
	exit(fflush(stdout) != 0);
}

/* Gives the number of words that the option took. given has the names of those before it. */
static int take_option(const struct command *command, const struct option *options, char **words,
		       struct strings *given, struct error *error)
{
	if (asks_for_help(words[0]))
		give_help(command, options, words + 1);
	if (same_text(words[0], "--verbose")) {
		be_verbose();
		return 1;
	}
	const struct option *option = find_option(command, options, words[0], error);

	if (!option)
		return -1;
	if (option->type != OPTION_LIST && strings_have(given, option->name))
		return fail_input(error, "--%s is given twice, and %s takes it only once.",
				  option->name, command->name);
	strings_add(given, "%s", option->name);
	const char *equals = strchr(words[0], '=');
	const char *value = equals ? equals + 1 : NULL;
	bool takes_next_word = !equals && option->type != OPTION_FLAG;

	if (takes_next_word && !words[1])
		return fail_input(error, "--%s needs a value: %s.", option->name, option->value);
	if (takes_next_word)
		value = words[1];
	if (store(option, value, error) < 0)
		return fail_prepend(error, "--%s: ", option->name);
	return takes_next_word ? 2 : 1;
}

static bool looks_like_option(const char *word)
{
	return word[0] == '-' && word[1];
}

bool asks_for_help(const char *word)
{
	return same_text(word, "--help") || same_text(word, "-h");
}

int options_parse(const struct command *command, const struct option *options, char **argv,
		  struct error *error)
{
	auto_strings struct strings given = {0};
	bool options_ended = false;
	int count = 0;

	for (char **word = argv; *word;) {
		int taken = 1;

		if (!options_ended && same_text(*word, "--")) {
			options_ended = true;
		} else if (!options_ended && looks_like_option(*word)) {
			taken = take_option(command, options, word, &given, error);
		} else if (command->operands) {
			argv[count++] = *word;
			/* What follows a command is that command's own. */
			options_ended |= starts_with(command->operands, "--");
		} else {
			return fail_input(error,
					  "%s takes only options, and '%.60s' is none. See "
					  "'quietcore %s --help'.",
					  command->name, *word, command->name);
		}
		if (taken < 0)
			return -1;
		word += taken;
	}
	argv[count] = NULL;
	return count;
}

int adopt_target_parse(char **operands, int count, struct adopt_request *request,
		       struct error *error)
{
	if (count > 1)
		return fail_input(error,
				  "adopt takes one process id, and takes its descendants too. "
				  "Give the parent's, or --unit.");
	if (count + !!request->unit + !!request->container + !!request->vm != 1)
		return fail_input(error,
				  "adopt needs one process id, or --unit, --container or --vm.");
	if (count && parse_pid(operands[0], &request->pid, error) < 0)
		return fail_append(error, " Name a service with --unit.");
	return 0;
}

int parse_pid(const char *text, pid_t *pid, struct error *error)
{
	int64_t number;

	if (parse_integer(text, 1, INT32_MAX, &number, error) < 0)
		return fail_prepend(error, "PID: ");
	*pid = (pid_t)number;
	return 0;
}
