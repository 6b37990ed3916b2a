/* How long-running work reports to whoever started it, and learns that it should stop. */
#pragma once

#include "base/common.h"

struct samplers;

struct progress_report {
	const char *label;
	double fraction;
	const struct samplers *samplers; /* whose samples so far may be shown, or NULL */
};

struct progress {
	/* False asks for the results so far. */
	bool (*update)(void *context, const struct progress_report *report);
	void *context;
};

/* False asks for the results so far. */
static inline bool progress_update(const struct progress *progress,
				   const struct progress_report *report)
{
	return progress->update(progress->context, report);
}

static inline bool progress_continues(const struct progress *progress, const char *label,
				      double fraction)
{
	return progress_update(progress, &(struct progress_report){label, fraction, NULL});
}
