/* The tracer behind explain. It loads filter.c into the kernel, and reads its records. */
#pragma once

#include "base/error.h"
#include "trace/bpf/records.h"

/* All that it puts into the kernel hangs on its descriptors, and so ends with this process. */
struct bpf_tracer;
struct btf;

/* The record lasts only for the call. Its times are on our CLOCK_MONOTONIC. */
typedef void record_consumer(void *context, const struct traced *record);

struct tracer_request {
	bool times_faults;	  /* which slows every task's */
	int64_t finest_sample_ns; /* if not 0, anything this long is sampled, not just the worst */
	int64_t least_loss_ns;	  /* if not 0, only what can be part of such a loss is sampled */
	bool takes_no_samples;
	bool counts_sends;
};

/* What not every kernel shows. */
struct tracer_sight {
	bool faults;
	bool polls;   /* those that do not sleep, at no cost to other system calls */
	bool senders; /* of IPIs */
	bool stacks_of_waits;
	const char *refused; /* the tracepoint of an extra, or NULL */
};

/* NULL, with what stood in the way. It also follows whatever a followed thread starts. */
struct bpf_tracer *bpf_tracer_open(const struct tracer_request *request, struct error *error);
size_t bpf_tracer_cpu_count(void);
/* False if there is no room for another. */
bool bpf_tracer_add(struct bpf_tracer *tracer, pid_t tid);
void bpf_tracer_remove(struct bpf_tracer *tracer, pid_t tid);
/* Passes on the records up to a moment, and drops any later ones that it meets. */
void bpf_tracer_drain(struct bpf_tracer *tracer, int64_t until_ns, record_consumer *consume,
		      void *context);
struct filter_totals bpf_tracer_totals(const struct bpf_tracer *tracer);
/* So far. All zeros unless they were asked for, and the kernel tells. */
struct sends bpf_tracer_sends(const struct bpf_tracer *tracer);
struct tracer_sight bpf_tracer_sight(const struct bpf_tracer *tracer);

/* One that the kernel refuses shows in the sight. */
void bpf_tracer_add_extra(struct bpf_tracer *tracer, enum tracer_extra extra);
void bpf_tracer_drop_extra(struct bpf_tracer *tracer, enum tracer_extra extra);

/* These two spare the program samples that nobody would look at. */
void bpf_tracer_set_homes(struct bpf_tracer *tracer, pid_t tid, const struct homes *homes);
void bpf_tracer_set_bar(struct bpf_tracer *tracer, struct bar bar);
/* Gives a CPU that has no tick the chance of a sample. */
void bpf_tracer_interrupt(struct bpf_tracer *tracer, int cpu);
/* The descriptor of the ring of struct raw_sample. It lasts until the tracer is closed. */
int bpf_tracer_sample_ring(const struct bpf_tracer *tracer);

/* After this it costs the machine nothing, and cannot be drained. */
void bpf_tracer_detach(struct bpf_tracer *tracer);
void bpf_tracer_close(struct bpf_tracer *tracer);

/*
 * On PREEMPT_RT a spinlock_t sleeps, so a ring that has one can lock the machine up
 * (CVE-2024-50138). Distributions backport the fix, so only the kernel's types can tell.
 */
bool bpf_ring_lock_sleeps(const struct btf *types);
