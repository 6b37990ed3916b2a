/* How to read files of samples, for report and for a user's worker. */
#pragma once

#include "cli/options.h"
#include "import/read.h"

struct read_words {
	const char *unit, *column, *decimal;
};

#define READ_OPTIONS(words)                                                                        \
	CHOICE_OPTION("unit", "ns|us|ms|s", &(words)->unit,                                        \
		      "of samples whose heading names none"),                                      \
		TEXT_OPTION("column", "NAME|N|all", &(words)->column,                              \
			    "the column that holds the samples"),                                  \
		CHOICE_OPTION("decimal", "point|comma", &(words)->decimal,                         \
			      "the decimal mark, where the file leaves it open")

static inline struct read_options read_options_of(const struct read_words *words)
{
	return (struct read_options){
		words->unit ? time_unit_ns(words->unit, strlen(words->unit)) : 0, words->column,
		(char)(!words->decimal			    ? 0
		       : same_text(words->decimal, "comma") ? ','
							    : '.'),
		false};
}
