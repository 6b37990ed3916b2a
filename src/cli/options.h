/* Each command lists its options in one table, which also gives its --help. */
#pragma once

#include "cli/cli.h"
#include "control/adopt.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char * */
	OPTION_CHOICE,	 /* const char *, one of the words in value */
	OPTION_INTEGER,	 /* int64_t */
	OPTION_DURATION, /* int64_t */
	OPTION_SIZE,	 /* int64_t */
	OPTION_CORES,	 /* struct spec_flags, for a count or a share */
	OPTION_LIST,	 /* struct strings, in order; any other is refused if it is repeated */
	OPTION_DIVIDER,	 /* no option: see MORE_OPTIONS */
};

struct option {
	const char *name, *value, *help;
	enum option_type type;
	void *target;
	int64_t lowest, highest;
};

#define FLAG_OPTION(name, target, help)                                                            \
	{                                                                                          \
		name, NULL, help, OPTION_FLAG, target, 0, 0                                        \
	}
#define TEXT_OPTION(name, value, target, help)                                                     \
	{                                                                                          \
		name, value, help, OPTION_TEXT, target, 0, 0                                       \
	}
#define CHOICE_OPTION(name, words, target, help)                                                   \
	{                                                                                          \
		name, words, help, OPTION_CHOICE, target, 0, 0                                     \
	}
#define LIST_OPTION(name, value, target, help)                                                     \
	{                                                                                          \
		name, value, help, OPTION_LIST, target, 0, 0                                       \
	}
#define INTEGER_OPTION(name, value, target, lowest, highest, help)                                 \
	{                                                                                          \
		name, value, help, OPTION_INTEGER, target, lowest, highest                         \
	}
#define CORES_OPTION(name, flags, help)                                                            \
	{                                                                                          \
		name, "N", help, OPTION_CORES, flags, 0, 0                                         \
	}
#define DURATION_OPTION(name, target, lowest, help)                                                \
	{                                                                                          \
		name, "T", help, OPTION_DURATION, target, lowest, 366 * 86400 * NS_PER_S           \
	}
#define SIZE_OPTION(name, target, lowest, highest, help)                                           \
	{                                                                                          \
		name, "SIZE", help, OPTION_SIZE, target, lowest, highest                           \
	}
/* Where --help would overflow a screen, it only names the options after this row. */
#define MORE_OPTIONS                                                                               \
	{                                                                                          \
		"", NULL, NULL, OPTION_DIVIDER, NULL, 0, 0                                         \
	}
#define JSON_OPTION(target) FLAG_OPTION("json", target, "print one JSON document instead of text")

/*
 * options ends with a row of zeros. Leaves the operands at the start of argv, and gives their
 * number. Operands are an error unless the command has some. Every command takes --verbose, and
 * --help, which prints and exits.
 */
int options_parse(const struct command *command, const struct option *options, char **argv,
		  struct error *error);
bool asks_for_help(const char *word);
/* For an operand. */
int parse_pid(const char *text, pid_t *pid, struct error *error);
/* Checks that the operands and the options name one program, and sets its PID if they give one. */
int adopt_target_parse(char **operands, int count, struct adopt_request *request,
		       struct error *error);
