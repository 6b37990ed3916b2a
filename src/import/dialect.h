/* Works out from its first window how a file of samples is laid out. It never guesses silently. */
#pragma once

#include "import/cells.h"
#include "import/number.h"
#include "import/read.h"

struct dialect {
	bool has_numbers;
	bool is_list;		    /* every number is a sample; otherwise one column is */
	int64_t lines_above;	    /* titles and the header */
	bool starts_without_number; /* in the first row below the header */
	char delimiter;
	char decimal_mark; /* 0 while nothing has shown it */
	size_t column, columns;
	char heading[128]; /* of the samples, or "" */
	bool is_counts;	   /* column holds times, and counts how often each occurred */
	bool may_be_counts;
	struct count_column {
		size_t index;
		char heading[64];
	} counts[MOST_CELLS];
	size_t count_columns;
};

int dialect_find(const struct input *input, const struct read_options *options,
		 struct dialect *dialect, struct notes *notes, struct error *error);
/* Parses a cell. The first that only one decimal mark can read settles the dialect's. */
int dialect_number(struct dialect *dialect, const char *text, struct number *number,
		   struct error *error);
/* The heading's unit, or else that of --unit, or 0. */
int64_t dialect_unit_ns(const struct dialect *dialect, const struct read_options *options,
			struct notes *notes);
