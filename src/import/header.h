/* Finds a table's header above rows of data that hold no number. */
#pragma once

#include "import/grid.h"

/*
 * first is the first row with a number in a numeric column. Gives the first row of data, which is
 * further up if what lies between has an empty cell or a word in place of its number.
 */
size_t first_row_below_header(const struct rows *rows, size_t first, const bool *numeric,
			      const char *wanted);
