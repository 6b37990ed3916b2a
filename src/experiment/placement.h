/* The placement experiment: one worker and one load, placed in several ways, round after round. */
#pragma once

#include "machine/isolation.h"
#include "machine/topology.h"
#include "measure/measure.h"
#include "worker/load.h"

enum scenario_kind {
	SCENARIO_FREE,
	SCENARIO_SHARED,
	SCENARIO_EXCLUSIVE,
	SCENARIO_ISOLATED,
	SCENARIO_KINDS
};

struct scenario {
	const char *name;
	enum isolation isolation;
	struct binding worker_binding, load_binding;
	struct series series;
	struct sched_counts counts;
	struct load_summary load;
	int64_t rounds;
};

/* Reads the samples in a file that a worker wrote. 0 if it holds none. */
typedef int (*sample_reader)(void *context, int fd, const char *name, struct series *series,
			     struct notes *notes, struct error *error);

struct placement_plan {
	const struct topology *topology;
	struct scenario *scenarios;
	bool with_isolated;
	int64_t rounds;
	char *const *load;
	const struct identity *load_identity, *worker_identity; /* NULL to run it as we are */
	/* The built-in worker stops at whichever comes first, over all rounds of a scenario. */
	int64_t samples, duration_ns;
	/* The user's worker instead, if not NULL. */
	char *const *worker;
	const char *samples_path; /* NULL for its stdout */
	sample_reader read_samples;
	/* Where the partition disturbs the other scenarios, it is up only around the isolated
	 * rounds. */
	int (*set_partition)(void *context, bool up, struct error *error);
	void *context;
};

/* Bindings for the three scenarios that need no partition. The sets must outlive them. */
void scenarios_on_cpus(struct scenario *scenarios, const cpus_t *all, const cpus_t *worker,
		       const cpus_t *others);
/* Up to count of cpus, on different cores where possible, and near the highest. */
cpus_t *placement_choose_cpus(const struct topology *topology, const cpus_t *cpus, int count);

struct turn {
	enum scenario_kind scenario;
	int64_t round;
};

struct schedule {
	struct turn *items;
	size_t count;
};

void placement_schedule(int64_t rounds, bool with_isolated, bool isolated_together,
			struct schedule *schedule);
/* 1 when every round has run, 0 if progress said to stop. */
int placement_run(const struct placement_plan *plan, const struct progress *progress,
		  struct notes *notes, struct error *error);
