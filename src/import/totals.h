/* Rows labelled "Total", "max" and so on. Such a row is left out only if it is what it says. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "import/cells.h"
#include "result/series.h"

#define MOST_TOTALS 20

struct total_label;

/* All zeros is a table without any. */
struct totals {
	struct total {
		const struct total_label *label;
		int64_t line;
		char text[48];
		struct slot above, group;
	} items[MOST_TOTALS];
	size_t count;
	struct slot earlier; /* the samples before group */
	struct slot group;   /* the samples since the last run of totals */
	bool is_group_closed;
};

/* NULL if no cell but the samples' own is such a label. */
const struct total_label *total_label_of(const struct cells *cells, size_t column);
void totals_record(struct totals *totals, int64_t sample_ns);
/* text is the row's cell in the samples' column. */
int totals_add(struct totals *totals, const struct total_label *label, const char *text,
	       int64_t line, struct error *error);
/* Once every sample is in series: a note for each total, or an error for one that is none. */
int totals_check(const struct totals *totals, const struct series *series, int64_t unit_ns,
		 struct notes *notes, struct error *error);
