/* What a file or a series is called in tables, plots and verdicts. */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "result/result.h"

/* Each function that gives a char * gives one that the caller frees. */

/* The label of a result, or of one of a report's sources or differences; else its file, or "". */
const char *file_label(const json_t *object);
/* The series' name, after its file's label, or else after its file's name where there are several.
 */
char *series_label(const json_t *series);
/* "name/tid", as threads often share a name. Without a tid, the name alone. */
char *thread_label(const json_t *thread);
char *thread_label_under(const json_t *object, const char *name_key);
/* Some formats name no series, so the only one is called after the file. */
bool series_is_named_after_file(const json_t *result);
/* Whether a command was given a name, apart from its command line. */
bool series_has_own_name(const json_t *series);
/* Whether it is a thread that explain followed. */
bool series_is_thread(const json_t *series);
/* What a thread did in one interval of its timeline, as in "logrotate holds CPU 3". */
char *interval_label(const json_t *interval);
/* What is known of a culprit's task, as in "pid 812, cron.service, nice 0"; or "". */
char *culprit_details(const json_t *culprit);
/* Its name, with those or with its sender. */
char *culprit_label(const json_t *culprit);
/* What a freeze, a spike or a stall went to, as in "its own code, in keysCommand". */
char *moment_label(const json_t *moment);
/* The top of its stack and of its holder's, as in "in keysCommand < call"; or "". */
char *stacks_label(const json_t *moment);
/* The seconds into the watch; or, in a log, the date and the time of day. */
struct short_text moment_time(const json_t *moment);
/* The freeze, spike or stall that a window is around. */
char *window_label(const json_t *window);

/*
 * Replaces any earlier label. Names of files and series stay as they are, and the series of a
 * report of several files keep the labels of their files.
 */
void result_set_label(json_t *result, const char *label);
/* For a report that becomes one file of another: puts outer before each label of its series. */
void report_nest_labels(json_t *report, const char *outer);
