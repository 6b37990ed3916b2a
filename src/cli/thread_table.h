/* Each thread's counts, for run and watch. */
#pragma once

#include "machine/observer.h"
#include "render/table.h"

/* With lifetime, each thread's migrations since it started are shown too. */
void table_of_threads(const struct observer *observer, const struct sched_counts *total,
		      bool lifetime, struct table *table);
