/* Where a command runs: in the partitions that are up, in its own with --isolate, or in none. */
#pragma once

#include "cli/options.h"
#include "cpuset/setup.h"
#include "worker/site.h"

#define NO_PERF_PARANOID INT64_MIN

struct stage {
	const char *scope; /* of setup, or of --isolate; NULL to use what is up */
	int64_t perf_paranoid;
	struct setup_request request;
	char perf_paranoid_text[24];
	enum topology_detail detail;
	struct topology topology;
	struct partition partition;
	int guardian; /* while our own partitions are up; else 0 */
	char *broken; /* why the isolation failed to hold, or NULL */
	bool never_held;
	int64_t checked_ns;
	struct notes notes; /* for the result */
};

#define STAGE_DEFAULTS                                                                             \
	{                                                                                          \
		.perf_paranoid = NO_PERF_PARANOID, .request.layout.node = NO_NODE                  \
	}

#define LAYOUT_OPTIONS(stage)                                                                      \
	TEXT_OPTION("worker-cpus", "LIST", &(stage)->request.layout.worker_cpus,                   \
		    "the worker's CPUs, such as 6-7"),                                             \
		INTEGER_OPTION("cores", "N", &(stage)->request.layout.cores, 1,                    \
			       CPUS_HIGHEST_NUMBER,                                                \
			       "or choose N whole cores of one node (default 1)"),                 \
		INTEGER_OPTION("node", "N", &(stage)->request.layout.node, 0, 1023,                \
			       "the NUMA node to choose them on"),                                 \
		TEXT_OPTION("load-cpus", "LIST", &(stage)->request.layout.load_cpus,               \
			    "the noisy program's CPUs")

#define SETUP_OPTIONS(stage)                                                                       \
	LAYOUT_OPTIONS(stage),                                                                     \
		INTEGER_OPTION("perf-paranoid", "N", &(stage)->perf_paranoid, -1, 4,               \
			       "lower perf_event_paranoid to N until teardown"),                   \
		FLAG_OPTION("shrink-others", &(stage)->request.shrink_others,                      \
			    "narrow cgroups that claim the CPUs, until teardown"),                 \
		TEXT_OPTION(                                                                       \
			"tune", "NAME,...", &(stage)->request.tunes,                               \
			"quieten the machine further: watchdog, stat-interval, governor, "         \
			"idle-latency, numa-balancing, mce, or all of these; and rt-throttling")

#define ISOLATE_OPTIONS(stage)                                                                     \
	CHOICE_OPTION("isolate", "machine|own", &(stage)->scope,                                   \
		      "set up for this command only, and tear down however it ends"),              \
		SETUP_OPTIONS(stage)

/* Reads the machine, and completes the request from the options. sysroot may be NULL. */
int stage_survey(struct stage *stage, const char *sysroot, struct error *error);
/* The same for this machine; then checks an --isolate request, or finds what is up. */
int stage_open(struct stage *stage, struct error *error);
/* The layout that is up, or else the one that the options ask for. */
int stage_layout(struct stage *stage, struct layout *layout, struct error *error);
/* With --isolate, these set up and tear down; otherwise they only check the isolation. */
int stage_raise(struct stage *stage, struct error *error);
int stage_lower(struct stage *stage, struct error *error);
/* Lowers the stage, and gives status; or -1 if that fails, after telling any earlier error. */
int stage_leave(struct stage *stage, int status, struct error *error);
void stage_free(struct stage *stage);
#define auto_stage CLEANUP(stage_free)

/* Whether there is, or will be, a partition. */
bool stage_is_partitioned(const struct stage *stage);
/* The scope, unless it did not hold even at the start. */
enum isolation stage_isolation(const struct stage *stage);
/* Makes site one of our groups. It needs root, unless we are in there already. */
int stage_site(const char *group, struct site *site, struct error *error);
/* Notices a break in the isolation. It is cheap enough to call at any rate. */
void stage_watch(struct stage *stage);
/* Moves the calling process off cpus, or says that it cannot. */
void stage_step_aside(struct stage *stage, const cpus_t *cpus);
