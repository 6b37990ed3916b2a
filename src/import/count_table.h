/* Tells a table of counts from a table of samples. */
#pragma once

#include "import/column.h"

/*
 * Sets the dialect's is_counts, and then its column of times and its counts. A table that could
 * be either is an error.
 */
int count_table_find(const struct grid *grid, const struct read_options *options,
		     struct dialect *dialect, struct error *error);
