/* Cuts the first lines of a file into cells, and finds the rows of data among them. */
#pragma once

#include "import/cells.h"
#include "import/input.h"

/* Fewer rows show no pattern. */
#define FEWEST_ROWS_TO_TELL 3

struct row {
	int64_t number; /* of its line */
	char *text;
	char *cut; /* a copy of text, which cells point into */
	struct cells cells;
	size_t numbers; /* how many of its cells are numbers */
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

/* Copies the lines that are not blank from the input's first window. It takes none of them. */
void rows_copy(const struct input *input, struct rows *rows);
void rows_split(struct rows *rows, char delimiter);
/* The first that cuts most rows into several cells, with a number among them. */
char rows_choose_delimiter(struct rows *rows);
/* The index of the first row of data, or rows->count. It also marks the numeric columns. */
size_t rows_find_data(const struct rows *rows, bool numeric[MOST_CELLS]);
void rows_free(struct rows *rows);

/* Takes the rows from first on as the data, and the row above them as their header. */
void grid_fill(const struct rows *rows, size_t first, struct grid *grid);
