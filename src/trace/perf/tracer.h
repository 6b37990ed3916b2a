/* The tracer behind measure --explain. It reads one CPU's tracepoints through perf_event_open. */
#pragma once

#include "trace/perf/stalls.h"

/* Those that can explain a stall. The tracers of all CPUs share them. */
struct tracepoints {
	struct tep_handle *formats;
	struct tracepoint *items; /* those that this kernel has */
	size_t count;
};

/* Reads their formats. It changes neither tracing state nor the mount table. */
int tracepoints_load(struct tracepoints *tracepoints, struct error *error);
void tracepoints_free(struct tracepoints *tracepoints);

struct perf_tracer {
	const struct tracepoints *tracepoints;
	struct {
		int *items;
		size_t count;
	} descriptors;
	struct perf_event_mmap_page *ring;
	size_t mapped_size;
	uint64_t full_at;	/* where the ring was last seen full, and may lack events; or 0 */
	bool has_traced_switch; /* since the last one that was counted */
	int64_t events, lost_events;
};

/* It keeps a pointer to tracepoints, and starts disabled. Close it even if this fails. */
int perf_tracer_open(struct perf_tracer *tracer, const struct tracepoints *tracepoints, int cpu,
		     struct error *error);
void perf_tracer_enable(const struct perf_tracer *tracer);
/* Explains every stall in the queue. */
void perf_tracer_drain(struct perf_tracer *tracer, struct stall_queue *queue,
		       struct cpu_stalls *stalls);
void perf_tracer_close(struct perf_tracer *tracer);
