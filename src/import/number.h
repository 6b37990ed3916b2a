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
/* With either mark. */
bool is_number(const char *text);
/* The unit that a heading such as "latency_us" or "Time (ms)" names, or 0. */
int64_t heading_unit_ns(const char *heading);
