/* What the numbers in a table's first rows show of whether they are counts. */
#pragma once

#include "import/grid.h"

struct count_shape {
	size_t rows;
	bool is_whole, is_constant, is_distinct;
	bool rises, counts_rows;
	bool is_humped;	    /* it climbs from next to nothing, or falls to it, as histograms do */
	bool has_own_total; /* a row is the sum of the many above it */
};

struct count_shape count_shape_of(const struct grid *grid, size_t column);
/* Whether rows start with ranges that adjoin, as in "0-10", "4 -> 7" or "[4, 8)". */
bool rows_are_ranges(const struct grid *grid);
