/* --output FILE: the extension names the format. */
#pragma once

#include "result/result.h"

/* Before any work is done. status can be written in only some of the formats. */
int output_check(const char *path, bool for_status, struct error *error);
/* Adds the name of each file that it wrote to written. */
int output_write(const char *path, const json_t *document, struct strings *written,
		 struct error *error);

/* The writers, one to a file. Each renders a result, and nothing else. */

void write_json(const json_t *document, FILE *out);
/* With every detail. */
void write_text(const json_t *result, FILE *out);
void write_html(const json_t *result, FILE *out);
void write_markdown(const json_t *result, FILE *out);
void write_svg(const json_t *result, FILE *out);
void write_csv(const json_t *result, FILE *out);
void write_trace(const json_t *result, FILE *out);
/* The format holds one series, so this takes one, from series_as_judged. */
void write_hgrm(const json_t *series, FILE *out);
/* Takes the document of the status command too. */
void write_prometheus(const json_t *result, FILE *out);
/* Whether such a file has the counters of explain --follow under that label. */
bool prometheus_has_program(const char *text, const char *label);
