/* What compare judges a command by: the figures that --metric finds in its output, run by run. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "result/statistics.h"

#include <regex.h>

struct figure {
	char *name;
	bool is_timed; /* its values are nanoseconds */
	struct values values;
};

/* Of one command. All zeros is none. */
struct figures {
	struct figure *items;
	size_t count;
	json_t *places; /* each figure's index, under its name */
	bool saw_zero;
};

/* The caller frees the metric with regfree, unless this fails. */
int metric_compile(regex_t *metric, const char *text, struct error *error);
/*
 * Reads a figure from each line of one run's output that matches, and cuts the output up. The first
 * run says which figures there are. The error continues "command A ".
 */
int figures_read(struct figures *figures, const regex_t *metric, char *output, bool is_warm_up,
		 struct error *error);
/* Of others, the figure with the same unit and name; the only one may have any name. Or NULL. */
const struct figure *figure_counterpart(const struct figures *figures, const struct figure *figure,
					const struct figures *others);
void figures_free(struct figures *figures);
