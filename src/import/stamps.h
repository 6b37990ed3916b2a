/* What a journal or a CI log puts before each line: a time, and perhaps a host and a program. */
#pragma once

#include "base/common.h"

#include <regex.h>

#define LONGEST_STAMP 256

/* All zeros is a file without stamps. */
struct stamps {
	const regex_t *form;
	size_t words;		      /* in a stamp */
	char last[LONGEST_STAMP];     /* the stamp before, which the next is likely to resemble */
	char held[LONGEST_STAMP];     /* the start of a line, too short yet to be judged */
	bool within_line, is_dropped; /* of the line that the last piece of text ended in */
};

/* Sets form and words, if the file that starts with head is a log. */
void stamps_find(struct stamps *stamps, const char *head);
/*
 * Takes the stamps out of the next piece of the file, empties the journal's own lines, and gives
 * the piece's new end. Unless it is the last, the start of an unfinished line may be held back.
 */
char *stamps_remove(struct stamps *stamps, char *text, char *end, bool is_last);
/* Writes what was held back, which the next piece must start with. Gives its end. */
char *stamps_put_back(struct stamps *stamps, char *out);
