/* Text for a terminal: within its columns and lines, and inert whatever bytes it was made from. */
#pragma once

#include "base/json.h"
#include "render/table.h"

#define TERMINAL_COLUMNS 80
#define SCREEN_LINES 40

/* Each gives the number of lines that it printed. */
int terminal_paragraph(FILE *out, const char *prefix, const char *text);
int terminal_table(FILE *out, const struct table *table);

enum emphasis {
	EMPHASIS_STRONG,
	EMPHASIS_BAD
};

/*
 * Keeps a command's text within one screen. Parts are printed in order of importance: sentences
 * always, and tables and lists as far as there is room.
 */
struct screen {
	FILE *out;
	bool verbose; /* nothing is cut */
	int lines_left;
};

typedef void screen_painter(struct screen *screen, const void *content);

struct screen screen_on(FILE *out, bool verbose);
/* The lines that paint would take of this screen. It prints nothing. */
int screen_lines_for(const struct screen *screen, screen_painter *paint, const void *content);
/* Paints the body in the room that the ending leaves, and then the ending. */
void screen_with_ending(struct screen *screen, screen_painter *body, screen_painter *ending,
			const void *content);

void screen_emphasise(struct screen *screen, enum emphasis emphasis, const char *text);
void screen_paragraph(struct screen *screen, const char *prefix, const char *text);
void screen_say(struct screen *screen, const char *format, ...) PRINTF_LIKE(2);
/* For a command or a setting: wrapped, it could not be pasted. */
void screen_unwrapped(struct screen *screen, const char *prefix, const char *text);
void screen_gap(struct screen *screen);

/* A paragraph for each text in the array. The first is shown even if there is no room. */
void screen_list(struct screen *screen, const char *prefix, json_t *texts);
void screen_notes(struct screen *screen, const char *prefix, const struct strings *notes);
/* After a gap. With no room for even one row, it is left out. */
void screen_table(struct screen *screen, const struct table *table);
