/* The end of a command that has a result: stdout, files and an exit status. */
#pragma once

#include "cli/shared_options.h"
#include "measure/command_timer.h"
#include "result/verdict/verdict.h"
#include "session/session.h"

struct outputs {
	bool json;
	struct strings paths, limit_texts;
	struct limits limits;
	const char *title, *max_change_text;
	double max_change;
	bool is_strict;
	bool are_rewritten; /* so a disk that is full now is no obstacle */
};

#define OUTPUT_OPTIONS(outputs)                                                                    \
	JSON_OPTION(&(outputs)->json),                                                             \
		LIST_OPTION("output", "FILE", &(outputs)->paths,                                   \
			    "also write .json, .html, .md, .svg, .csv, .hgrm, .txt, .prom or "     \
			    ".trace; may be repeated"),                                            \
		TEXT_OPTION("title", "TEXT", &(outputs)->title, "the report's heading"),           \
		LIST_OPTION("limit", "STAT=T,...", &(outputs)->limit_texts,                        \
			    "exit 3 if exceeded, as in p99.9=20us,max=100us")

#define MAX_CHANGE_OPTIONS(outputs)                                                                \
	TEXT_OPTION("max-change", "N%", &(outputs)->max_change_text,                               \
		    "exit 3 if the second is surely slower by more than this"),                    \
		FLAG_OPTION("strict", &(outputs)->is_strict,                                       \
			    "exit 3 also unless that is ruled out")

/* Before any work is done. */
int outputs_check(struct outputs *outputs, bool for_status, struct error *error);
/* Tries every file, and fails if any failed. */
int outputs_write_files(const struct outputs *outputs, const json_t *document, struct error *error);
/* Refuses an output that is this input. */
int outputs_spare(const struct outputs *outputs, const char *input, struct error *error);
/* Records whether Ctrl-C cut the work short. */
void note_interruption(json_t *result);
/* Masks its secrets, checks its limits and gives it its verdict. False if that is bad. */
bool outputs_judge(const struct outputs *outputs, json_t *result);
/* Gives the exit status. */
int emit(const struct outputs *outputs, json_t *result, struct error *error);
/* Gives status; or -1 if the teardown fails, after telling any earlier error. */
int leave_session(struct session *session, int status, struct error *error);
/* Does a job's work in its session, tears that down however it ended, and emits the result. */
int perform_and_emit(const struct work *work, void *job, struct session *session,
		     struct outputs *outputs, struct error *error);
/* On stderr: the end of what the last command printed. */
void show_failed_output(const struct command_timer *timer);
void outputs_free(struct outputs *outputs);
#define auto_outputs CLEANUP(outputs_free)
