#include "cli/options.h"

#include "base/alloc.h"
#include "base/text.h"
#include "render/terminal.h"

#define HELP_INDENT 26

static _Noreturn void print_help(const struct command *command, const struct option *options)
{
	printf("Usage: quietcore %s [OPTIONS]%s%s\n\n", command->name, command->operands ? " " : "",
	       command->operands ?: "");
	say("%s", command->summary);
	puts("\nOptions:");
	for (const struct option *option = options; option->name; option++) {
		char usage[80], prefix[80];

		if (snprintf(usage, sizeof(usage), "  --%s %s", option->name,
			     option->value ?: "") >= HELP_INDENT) {
			puts(usage);
			usage[0] = '\0';
		}
		snprintf(prefix, sizeof(prefix), "%-*s", HELP_INDENT, usage);
		terminal_paragraph(stdout, prefix, option->help);
	}
	printf("%-*sshow this text\n\nExample:\n  %s\n", HELP_INDENT, "  --help", command->example);
	exit(fflush(stdout) != 0);
}

static const struct option *find_option(const struct command *command, const struct option *options,
					const char *word, struct error *error)
{
	auto_free char *name =
		must(strndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "=")));
	const char *near = NULL;

	for (const struct option *option = options; option->name; option++) {
		if (same_text(option->name, name) && strspn(word, "-") == 2)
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
		return parse_duration(text, option->target, error)
			       ?: check_range(option, text, format_duration, error);
	case OPTION_SIZE:
		return parse_size(text, option->target, error)
			       ?: check_range(option, text, format_size, error);
	case OPTION_LIST:
		notes_add(option->target, "%s", text);
		return 0;
	case OPTION_CHOICE:
		if (!text_has_word(option->value, text, "|"))
			return fail_input(error, "'%.60s' is not one of %s.", text, option->value);
		break;
	case OPTION_TEXT:
		break;
	}
	*(const char **)option->target = text;
	return 0;
}

int options_parse(const struct command *command, const struct option *options, char **argv,
		  struct error *error)
{
	bool options_ended = false;
	int count = 0;

	for (char **word = argv; *word; word++) {
		if (options_ended || (*word)[0] != '-' || !(*word)[1]) {
			if (!command->operands)
				return fail_input(error,
						  "%s takes only options, and '%.60s' is none. See "
						  "'quietcore %s --help'.",
						  command->name, *word, command->name);
			argv[count++] = *word;
			/* What follows a command is that command's own. */
			options_ended |= starts_with(command->operands, "--");
			continue;
		}
		options_ended = same_text(*word, "--");
		if (options_ended)
			continue;
		if (same_text(*word, "--help") || same_text(*word, "-h"))
			print_help(command, options);
		const struct option *option = find_option(command, options, *word, error);
		const char *value = strchr(*word, '=');

		if (!option)
			return -1;
		if (value)
			value++;
		else if (option->type != OPTION_FLAG && !(value = *++word))
			return fail_input(error, "--%s needs a value: %s.", option->name,
					  option->value);
		if (store(option, value, error) < 0)
			return fail_prepend(error, "--%s: ", option->name);
	}
	argv[count] = NULL;
	return count;
}
