#include "base/text.h"
#include "base/version.h"
#include "cli/options.h"
#include "cli/outcome.h"
#include "cpuset/guardian.h"
#include "cpuset/vigil.h"
#include "render/terminal.h"

#include <fcntl.h>
#include <signal.h>

static const struct command *const commands[] = {&command_plan,	    &command_setup,
						 &command_apply,    &command_adopt,
						 &command_keep,	    &command_repair,
						 &command_run,	    &command_status,
						 &command_teardown, &command_doctor,
						 &command_prog,	    &command_spin,
						 &command_wake,	    &command_work,
						 &command_migrate,  &command_placement,
						 &command_tune,	    &command_compare,
						 &command_watch,    &command_explain,
						 &command_report,   NULL};

/* The rest of a command's name after its first word, if that is word; else NULL. */
static const char *after_word(const struct command *command, const char *word)
{
	size_t length = strcspn(command->name, " ");

	if (length != strlen(word) || !starts_with(command->name, word))
		return NULL;
	return command->name + length + (command->name[length] == ' ');
}

static int print_overview(const char *family, FILE *out)
{
	const char *example = NULL;

	fputs("Usage: quietcore COMMAND [OPTIONS]\n\nGives a latency-critical program CPUs of its "
	      "own, shows what that bought, and\nputs the machine back exactly.\n\nCommands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++) {
		char prefix[40], sentence[200];
		const char *summary = (*command)->summary;

		if (family && !after_word(*command, family))
			continue;
		snprintf(prefix, sizeof(prefix), "  %-22s", (*command)->name);
		snprintf(sentence, sizeof(sentence), "%.*s", (int)strcspn(summary, "."), summary);
		terminal_paragraph(out, prefix, sentence);
		example = example ?: (*command)->example;
	}
	fprintf(out,
		"\nExample:\n  %s\n\n'quietcore COMMAND --help' lists a command's options; "
		"--version, the version.\n",
		example);
	return out == stdout ? 0 : EXIT_BAD_USAGE;
}

static bool asks_for_help(const char *word)
{
	return same_text(word, "--help") || same_text(word, "-h");
}

static int refuse_command(const char *word, struct error *error)
{
	auto_notes struct notes words = {0};
	const char *near = NULL;

	for (const struct command *const *command = commands; *command; command++) {
		const char *space = strchr((*command)->name, ' ');

		if (space && same_text(space + 1, word))
			near = (*command)->name;
		notes_add(&words, "%.*s", (int)strcspn((*command)->name, " "), (*command)->name);
	}
	for (size_t i = 0, exact = near != NULL; i < words.count && !exact; i++)
		near = text_nearer_name(word, near, words.items[i]);
	error_set(error, true, 0, "there is no command '%.60s'.", word);
	if (near)
		error_append(error, " Did you mean '%s'?", near);
	return fail_append(error, " See 'quietcore --help'.");
}

static int dispatch(char **words, struct error *error)
{
	auto_notes struct notes modes = {0};
	const char *near = NULL;

	for (const struct command *const *command = commands; *command; command++) {
		const char *mode = after_word(*command, words[0]);

		if (!mode)
			continue;
		if (!*mode || same_text(mode, words[1]))
			return (*command)->run(*command, words + 1 + (*mode != '\0'), error);
		notes_add(&modes, "%s", mode);
		near = words[1] ? text_nearer_name(words[1], near, mode) : NULL;
	}
	if (!modes.count)
		return refuse_command(words[0], error);
	if (asks_for_help(words[1]))
		return print_overview(words[0], stdout);
	auto_free char *list = notes_join(&modes, ", ");

	error_set(error, true, 0, "%s must be followed by one of: %s.", words[0], list);
	return near ? fail_append(error, " Did you mean '%s'?", near) : -1;
}

static int guard(const char *owner, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	int status = guardian_serve(owner, &outcome, error);

	if (status > 0)
		tell("process %s died with the partitions up, so they were torn down.", owner);
	tell_outcome(&outcome);
	return MIN(status, 0);
}

static int run(int argc, char **argv, struct error *error)
{
	if (argc == 2 && same_text(argv[0], GUARDIAN_NAME))
		return guard(argv[1], error);
	if (argc == 2 && same_text(argv[0], VIGIL_NAME))
		return vigil_serve(argv[1], error);
	if (argc < 2)
		return print_overview(NULL, stderr);
	if (asks_for_help(argv[1]) || (same_text(argv[1], "help") && argc == 2))
		return print_overview(NULL, stdout);
	if (same_text(argv[1], "help"))
		return dispatch((char *[]){argv[2], argv[3] ?: "--help", "--help", NULL}, error);
	if (same_text(argv[1], "--version") || same_text(argv[1], "version"))
		return puts("quietcore " QUIETCORE_VERSION) < 0;
	return dispatch(argv + 1, error);
}

/* Started without them, we would print into the journal or a socket. */
static void occupy_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	cleanup_close(&fd);
}

int main(int argc, char **argv)
{
	struct error error = {0};

	occupy_standard_descriptors();
	signal(SIGCHLD, SIG_DFL); /* if ignored, children would leave no status */
	int status = run(argc, argv, &error);

	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = fail(&error, "cannot write to standard output.");
	if (status >= 0)
		return status;
	tell("%s", error.message);
	return error.bad_input ? EXIT_BAD_USAGE : EXIT_FAILURE;
}
