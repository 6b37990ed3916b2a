/* Numbers as people and spreadsheets write them. */
#pragma once

#include "base/common.h"

struct number {
	double value;
	int64_t unit_ns; /* of a suffix such as " ms", or 0 */
};

/*
 * decimal_mark is '.' or ','. The other one, a space or an apostrophe may group thousands, but
 * only in proper groups of three. False unless all of text is the number.
 */
bool number_parse(const char *text, char decimal_mark, struct number *number);
/* With a decimal point if that reads it, or else with a decimal comma. */
bool number_parse_either(const char *text, struct number *number);
/* With either mark. */
bool is_number(const char *text);

/* Unlike isdigit, it takes any char, and calls nothing. */
static inline bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/* The unit of its own suffix, or else unit_ns. */
static inline int64_t number_unit_ns(const struct number *number, int64_t unit_ns)
{
	return number->unit_ns ? number->unit_ns : unit_ns;
}
