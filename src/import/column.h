/* Which column of a table holds the samples. */
#pragma once

#include "import/dialect.h"
#include "import/grid.h"

/* The index of the column that --column gives by name or number, or -1. */
int64_t column_named(const struct grid *grid, const struct cells *header, const char *wanted);
/* Whether the first of several columns counts the rows. */
bool grid_has_index(const struct grid *grid);
/* Sets the dialect's column, columns and heading. wanted is a name, a number from 1, or NULL. */
int column_choose(const struct grid *grid, const char *wanted, struct dialect *dialect,
		  struct notes *notes, struct error *error);
