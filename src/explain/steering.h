/* Tells the filter what the tracker has learned, so that it does no more than is of use. */
#pragma once

#include "trace/bpf/tracer.h"
#include "trace/stacks/samples.h"
#include "trace/timeline/tracker.h"

struct steering {
	struct bpf_tracer *tracer;
	struct tracker *tracker;
	bool is_for_log; /* which wants a stack for each stall, and may run for weeks */
	int64_t last_ns, next_bar_ns;
	/* Where the filter does not see polls by itself. */
	bool watches_calls;
	int64_t probe_ends_ns;
	int64_t calls_watched_ns; /* for a loop that needed it, in all */
	/* Of each extra that is rationed. */
	struct spell {
		int64_t since_ns, blind_since_ns, wary_until_ns;
		int64_t unseen_ns; /* in all */
		struct ration_counts {
			uint32_t in_vain;
			int64_t stalls, interrupts;
		} at_start;
	} spells[EXTRA_COUNT];
};

void steering_start(struct steering *steering, struct bpf_tracer *tracer, struct tracker *tracker,
		    bool is_for_log);
/* Call it after each drain. */
void steer(struct steering *steering, int64_t now_ns);
/* Keeps those of the worst freezes and stalls. */
void steering_thin_samples(const struct steering *steering, struct samples *samples,
			   int64_t now_ns);
