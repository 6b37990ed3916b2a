/* What pictures are drawn from: the whole watch in brief, and the timelines around the worst. */
#pragma once

#include "trace/timeline/thread_table.h"

/* Both go by the result's freezes, spikes and series, so add those first. */
void result_add_overview(json_t *result, struct thread_table *threads);
void result_add_windows(json_t *result, const struct thread_table *threads,
			const struct worst *worst_spikes);
