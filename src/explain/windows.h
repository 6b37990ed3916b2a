/* What pictures are drawn from: the whole watch in brief, and the timelines around the worst. */
#pragma once

#include "trace/timeline/thread_table.h"

/* moment is a freeze, a spike or a stall of that thread. NULL if the thread is forgotten. */
json_t *window_around(const struct thread_table *threads, json_t *moment, pid_t tid,
		      const char *around);
/* Both go by the result's freezes, spikes and series, so add those first. */
void result_add_overview(json_t *result, struct thread_table *threads);
void result_add_windows(json_t *result, const struct thread_table *threads,
			const struct worst *worst_spikes);
