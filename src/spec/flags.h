/* setup's flags, and the layout that they are shorthand for: a worker, a load and housekeeping. */
#pragma once

#include "spec/place.h"

/* As the value of --load-cpus. */
#define NO_LOAD "none"

struct spec_flags {
	enum isolation scope;
	const char *worker_cpus; /* lists as typed, or NULL */
	const char *load_cpus;
	int64_t cores;	       /* 0 for the default, one */
	int64_t cores_percent; /* in its place; or 0 */
	int64_t node;	       /* NO_NODE for any */
	int load_cores;	       /* 0 for as many as the worker has */
	const char *tunes;
	int64_t perf_paranoid;
	bool shrink_others;
	const char *memory; /* "local" or "bind"; NULL for the default */
};

#define SPEC_FLAGS_DEFAULTS                                                                        \
	{                                                                                          \
		.node = NO_NODE, .perf_paranoid = NO_PERF_PARANOID                                 \
	}

/* The spec is checked, but not yet placed. */
int spec_from_flags(const struct spec_flags *flags, struct spec *spec, struct error *error);

int flags_parse_cores(struct spec_flags *flags, const char *text, struct error *error);
bool flags_place_worker(const struct spec_flags *flags);
bool flags_bind_memory(const struct spec_flags *flags);
bool flags_refuse_load(const struct spec_flags *flags);
/* Whether any is given that changes the machine beyond the partitions. */
bool flags_change_machine(const struct spec_flags *flags);

/* The three sets of CPUs that a measurement uses. */
struct layout {
	cpus_t *worker;
	cpus_t *load; /* housekeeping's, where there is no partition for a load */
	cpus_t *housekeeping;
};

/* load may be NULL. */
void layout_of(const struct spec *spec, const struct partition *worker,
	       const struct partition *load, struct layout *layout);
void layout_free(struct layout *layout);
#define auto_layout CLEANUP(layout_free)

/* Why a spec that was made from flags got the CPUs that it has. */
void explain_choice(const struct spec *spec, const struct cpu_pool *pool, struct strings *reasons);
