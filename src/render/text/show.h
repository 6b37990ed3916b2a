/* The text that commands print, as much of it as a screen asks for. */
#pragma once

#include "render/text/screen.h"

struct doctor_report;

/* result.c */
void show_result(struct screen *screen, const json_t *result);

/* status.c: the text of status, and the parts of it that plan, setup and apply show too. */
void show_status(struct screen *screen, const json_t *status);
/* A line for each partition, and one for housekeeping. */
void show_partitions(struct screen *screen, const json_t *document);
/* Of a status: their number, and with --verbose their names. */
screen_painter show_intruders;

/* doctor.c */
void show_doctor_report(struct screen *screen, const struct doctor_report *report,
			const cpus_t *cpus);
/* log.c: a moment of explain --follow, with no newline. The caller frees it. */
char *log_line(const json_t *moment);
