/* Other people's text, made safe for HTML and SVG. */
#pragma once

#include "base/common.h"

/* Names are shown whole up to this many columns, as in a table's cell. */
#define LONGEST_NAME 400
/* The same for titles, verdicts and notes. */
#define LONGEST_PROSE 4000

/* Printable text, ending in an ellipsis if it was over width columns. The caller frees it. */
char *markup_shorten(const char *text, int width);
/* Writes the same, escaped for an element or a quoted attribute. */
void markup_text(FILE *out, const char *text, int width);
