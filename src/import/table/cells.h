/* One line of a CSV-like file, cut into cells, and what the words in a cell say. */
#pragma once

#include "base/common.h"

#define MOST_CELLS 256

/* Cut at nothing: the line is one cell. */
#define NO_DELIMITER '\n'

struct cells {
	char *items[MOST_CELLS];
	size_t count;  /* without empty ones at the end */
	bool overflow; /* there were more */
	bool unclosed; /* a quote was left open */
	bool trailing; /* a delimiter came after the last */
};

/* Cuts line up, trimming and unquoting each cell. ' ' stands for any run of blanks. */
void cells_split(char *line, char delimiter, struct cells *cells);

/* A comment, or Excel's "sep=;". */
bool line_is_comment(const char *line);

/* A line such as "----" or Markdown's "|:--|--:|". */
bool line_is_rule(const char *line);
/* "NaN", "n/a" and the like. */
bool cell_is_missing_value(const char *cell);

static inline const char *cells_get(const struct cells *cells, size_t index)
{
	return index < cells->count ? cells->items[index] : "";
}

/* What the words of a heading or a label say. */
enum meaning {
	NAMES_INDEX,	   /* "n", "seq", "cpu" */
	NAMES_LATENCY,	   /* in so many words */
	NAMES_CLOCK,	   /* "timestamp_ns" */
	MAY_NAME_CLOCK,	   /* "time_s" */
	NAMES_COUNT,	   /* "frequency" */
	MAY_NAME_COUNT,	   /* "samples" or "cpu3", which are counts only beside buckets */
	NAMES_UNITS,	   /* "time_unit" */
	NAMES_BUCKETS,	   /* "bin" */
	NAMES_SHARE,	   /* "percent" */
	NAMES_STATISTIC,   /* "avg_ms", "p99" */
	LABELS_STATISTIC,  /* "min", "99%" */
	STARTS_WITH_RANGE, /* "10-19,", "[4, 8)" */
	MEANINGS
};

bool text_means(const char *text, enum meaning meaning);
/* The unit that a heading such as "latency_us" or "Time (ms)" names, or 0. */
int64_t heading_unit_ns(const char *heading);
/* By its unit, or in so many words. */
bool names_a_time(const char *heading);

static inline bool names_an_index(const char *heading)
{
	return text_means(heading, NAMES_INDEX);
}
