/* Giving a result the name that its reader should see. Names of files and series stay as they are.
 */
#pragma once

#include "result/result.h"

/* Replaces any earlier label. The series of a report of several files keep those of their files. */
void result_set_label(json_t *result, const char *label);
/* For a report that becomes one file of another: puts outer before each label of its series. */
void report_nest_labels(json_t *report, const char *outer);
