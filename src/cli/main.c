#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/options.h"
#include "cpuset/reaper.h"
#include "render/text/screen.h"

#include <fcntl.h>
#include <signal.h>

#define ISOLATING "Isolate:"
#define MEASURING "Measure and explain:"
#define COMPARING "Compare:"

/* In the order of --help. */
static const struct entry {
	const char *job;
	const struct command *command;
} commands[] = {
	{ISOLATING, &command_plan},
	{ISOLATING, &command_setup},
	{ISOLATING, &command_run},
	{ISOLATING, &command_apply},
	{ISOLATING, &command_adopt},
	{ISOLATING, &command_status},
	{ISOLATING, &command_repair},
	{ISOLATING, &command_keep},
	{ISOLATING, &command_teardown},
	{MEASURING, &command_explain},
	{MEASURING, &command_spin},
	{MEASURING, &command_wake},
	{MEASURING, &command_work},
	{MEASURING, &command_watch},
	{MEASURING, &command_doctor},
	{MEASURING, &command_prog},
	{COMPARING, &command_compare},
	{COMPARING, &command_report},
	{COMPARING, &command_migrate},
	{COMPARING, &command_placement},
	{COMPARING, &command_tune},
	{COMPARING, &command_trial},
	{0},
};

/* The rest of a command's name after its first word, if that is word; else NULL. */
static const char *after_word(const struct command *command, const char *word)
{
	size_t length = strcspn(command->name, " ");

	if (length != strlen(word) || !starts_with(command->name, word))
		return NULL;
	return command->name + length + (command->name[length] == ' ');
}

/* Its name, and the first sentence of its summary. */
static void print_entry(const struct command *command, FILE *out)
{
	auto_free char *prefix = must_format("  %-22s", command->name);
	auto_free char *sentence = must(strndup(command->summary, strcspn(command->summary, ".")));

	terminal_paragraph(out, prefix, sentence);
}

/* With a family, such as "measure", only the commands that begin with that word. */
static int print_overview(const char *family, FILE *out)
{
	const char *example = NULL;
	const char *job = NULL;

	fputs("Usage: quietcore COMMAND [OPTIONS]\n\n"
	      "Gives a latency-critical program CPUs of its own, shows what that bought, and\n"
	      "puts the machine back exactly.\n",
	      out);
	for (const struct entry *entry = commands; entry->command; entry++) {
		if (family && !after_word(entry->command, family))
			continue;
		if (!same_text(entry->job, job))
			fprintf(out, "\n%s\n", entry->job);
		job = entry->job;
		print_entry(entry->command, out);
		example = example ?: entry->command->example;
	}
	fprintf(out, "\nExample:\n  %s\n\n", example);
	fputs("'quietcore COMMAND --help' lists a command's options; --version, the version.\n",
	      out);
	return out == stdout ? 0 : EXIT_BAD_USAGE;
}

/* As "measure spin" for "spin"; or NULL. */
static const char *command_ending_in(const char *word)
{
	for (const struct entry *entry = commands; entry->command; entry++) {
		const char *space = strchr(entry->command->name, ' ');

		if (space && same_text(space + 1, word))
			return entry->command->name;
	}
	return NULL;
}

static int refuse_command(const char *word, struct error *error)
{
	auto_strings struct strings first_words = {0};
	const char *near = NULL;

	for (const struct entry *entry = commands; entry->command; entry++) {
		const char *name = entry->command->name;

		strings_add(&first_words, "%.*s", (int)strcspn(name, " "), name);
	}
	for_each_item(first_word, &first_words)
		near = text_nearer_name(word, near, *first_word);
	near = command_ending_in(word) ?: near;
	error_set(error, true, 0, "there is no command '%.60s'.", word);
	if (near)
		error_append(error, " Did you mean '%s'?", near);
	return fail_append(error, " See 'quietcore --help'.");
}

static int dispatch(char **words, struct error *error)
{
	auto_strings struct strings modes = {0};
	const char *near = NULL;

	for (const struct entry *entry = commands; entry->command; entry++) {
		const struct command *command = entry->command;
		const char *mode = after_word(command, words[0]);

		if (!mode)
			continue;
		if (!*mode)
			return command->run(command, words + 1, error);
		if (same_text(mode, words[1]))
			return command->run(command, words + 2, error);
		strings_add(&modes, "%s", mode);
		if (words[1])
			near = text_nearer_name(words[1], near, mode);
	}
	if (!modes.count)
		return refuse_command(words[0], error);
	if (asks_for_help(words[1]))
		return print_overview(words[0], stdout);
	auto_free char *list = strings_join(&modes, ", ");

	error_set(error, true, 0, "%s must be followed by one of: %s.", words[0], list);
	if (near)
		error_append(error, " Did you mean '%s'?", near);
	return -1;
}

static int reap(const char *awaited, struct error *error)
{
	auto_outcome struct outcome outcome = {0};
	int status = reaper_main(awaited, &outcome, error);

	if (status > 0)
		tell("process %s died with the partitions up, so they were torn down.", awaited);
	tell_outcome(&outcome);
	return MIN(status, 0);
}

static int run(int argc, char **argv, struct error *error)
{
	if (argc == 2 && same_text(argv[0], REAPER_NAME))
		return reap(argv[1], error);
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
