/* A file as UTF-8 text in constant memory, whatever its byte-order mark and line ends. */
#pragma once

#include "base/error.h"

/* Also the longest line of a table, and how much of a file is looked at to recognise it. */
#define INPUT_WINDOW 65536

struct input {
	int fd;
	enum {
		ENCODING_UTF8,
		ENCODING_UTF16_LITTLE,
		ENCODING_UTF16_BIG
	} encoding;
	bool ended;	   /* all that is left is between start and end */
	char *start, *end; /* what has been read and not yet taken, with a NUL after it */
	int64_t line;	   /* of the last line taken */
	bool after_return;
	unsigned char carried[2]; /* half of a UTF-16 unit */
	size_t carried_count;
	char buffer[4 * INPUT_WINDOW];
};

/* Reads the first window. Every line end becomes "\n". */
struct input *input_open(int fd, struct error *error);
/* Makes sure that a window's worth is at hand, unless the file ends. */
int input_fill(struct input *input, struct error *error);
/* 1 and the next line, which lasts until the next call; 0 at the end. */
int input_line(struct input *input, char **line, struct error *error);
/* All the rest. Past limit bytes, an error that names what. */
char *input_rest(struct input *input, size_t limit, const char *what, struct error *error);
