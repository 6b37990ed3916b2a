/* Which column of a table holds the samples. */
#pragma once

#include "import/dialect.h"

/* Fewer rows show no pattern. */
#define FEWEST_ROWS_TO_TELL 3

struct row {
	int64_t number; /* of its line */
	char *text, *cut;
	struct cells cells;
	size_t numbers; /* cells that are */
	bool endless;	/* longer than the window */
};

struct rows {
	struct row *items;
	size_t count;
};

/* The first rows of data. */
struct grid {
	const struct row *header; /* or NULL */
	const struct row *items;
	size_t count;
	size_t width;	       /* of most rows */
	size_t columns_before; /* the words of a log's stamp, which --column N counts too */
	bool numeric[MOST_CELLS];
};

bool names_an_index(const char *heading);
bool names_a_latency(const char *heading);
/* The index of the column that --column gives by name or number, or -1. */
int64_t column_named(const struct grid *grid, const struct cells *header, const char *wanted);
/* Whether the first of several columns counts the rows. */
bool grid_has_index(const struct grid *grid);
/* Sets the dialect's column, columns and heading. wanted is a name, a number from 1, or NULL. */
int column_choose(const struct grid *grid, const char *wanted, struct dialect *dialect,
		  struct notes *notes, struct error *error);
