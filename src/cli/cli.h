/* The commands, and what they share in talking to the user. */
#pragma once

#include "base/interrupt.h"
#include "base/json.h"
#include "base/units.h"
#include "cpuset/journal/change.h"
#include "render/text/screen.h"

#define EXIT_BAD_USAGE 2
#define EXIT_BAD_VERDICT 3

struct command {
	const char *name; /* one word or two */
	const char *operands, *summary, *example;
	/* Gives the exit status, or -1 with error set. argv holds what follows the name. */
	int (*run)(const struct command *command, char **argv, struct error *error);
};

extern const struct command command_plan, command_setup, command_apply, command_adopt, command_keep,
	command_repair, command_run, command_status, command_teardown, command_doctor, command_prog,
	command_spin, command_wake, command_work, command_migrate, command_placement, command_tune,
	command_trial, command_compare, command_watch, command_explain, command_report;

/* For --verbose, which every command takes. */
void be_verbose(void);
/* One screen of out, or with --verbose as much as there is to say. */
struct screen open_screen(FILE *out);
/* A paragraph on stdout. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* One line on stderr, after the program's name. */
void tell(const char *format, ...) PRINTF_LIKE(1);
/* The same for a line that is ready. */
void tell_line(const char *line);
/* Leaves out those that were told before. */
void tell_warnings(const struct strings *warnings);
/* Its warnings, failures and what was kept. */
void tell_outcome(const struct outcome *outcome);
bool was_told(const char *warning);
void print_json(const json_t *document);
/* Takes over body, and puts the schema and the kind before it. */
json_t *document_new(const char *kind, json_t *body);
