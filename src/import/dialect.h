/* Works out from its first window how a file of samples is laid out. It never guesses silently. */
#pragma once

#include "import/cells.h"
#include "import/read.h"

struct dialect {
	bool has_numbers;
	bool is_list;	     /* every number is a sample; otherwise one column is */
	int64_t lines_above; /* titles and the header */
	char delimiter;
	char decimal_mark; /* 0 while nothing has shown it */
	size_t column, columns;
	char heading[128]; /* of the samples, or "" */
};

int dialect_find(const struct input *input, const struct read_options *options,
		 struct dialect *dialect, struct notes *notes, struct error *error);
/* A comment, or Excel's "sep=;". */
bool line_is_comment(const char *line);
