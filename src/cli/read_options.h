/* How to read files of samples, for report and for a user's worker. */
#pragma once

#include "cli/options.h"
#include "import/read.h"

struct read_words {
	const char *unit, *column, *decimal, *rows;
};

#define READ_OPTIONS(words)                                                                        \
	CHOICE_OPTION("unit", "ns|us|ms|s", &(words)->unit,                                        \
		      "of samples whose heading names none"),                                      \
		TEXT_OPTION("column", "NAME|N|all", &(words)->column,                              \
			    "the column that holds the samples"),                                  \
		CHOICE_OPTION("decimal", "point|comma", &(words)->decimal,                         \
			      "the decimal mark, where the file leaves it open"),                  \
		CHOICE_OPTION("rows", "samples|counts", &(words)->rows,                            \
			      "what a table's rows are, where it leaves that open")

static inline struct read_options read_options_of(const struct read_words *words)
{
	struct read_options options = {.column = words->column};

	if (words->unit)
		options.unit_ns = time_unit_ns(words->unit, strlen(words->unit));
	if (words->decimal)
		options.decimal_mark = same_text(words->decimal, "comma") ? ',' : '.';
	if (words->rows)
		options.rows = same_text(words->rows, "counts") ? ROWS_COUNTS : ROWS_SAMPLES;
	return options;
}
