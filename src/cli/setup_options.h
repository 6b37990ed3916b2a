/* The options that say what to set up, shared by setup, plan and --isolate. */
#pragma once

#include "cli/options.h"
#include "session/session.h"

#define LAYOUT_OPTIONS(session)                                                                    \
	TEXT_OPTION("worker-cpus", "LIST", &(session)->request.layout.worker_cpus,                 \
		    "the worker's CPUs, such as 6-7"),                                             \
		INTEGER_OPTION("cores", "N", &(session)->request.layout.cores, 1,                  \
			       CPUS_HIGHEST_NUMBER,                                                \
			       "or choose N whole cores of one node (default 1)"),                 \
		INTEGER_OPTION("node", "N", &(session)->request.layout.node, 0, 1023,              \
			       "the NUMA node to choose them on"),                                 \
		TEXT_OPTION("load-cpus", "LIST", &(session)->request.layout.load_cpus,             \
			    "the noisy program's CPUs")

#define SETUP_OPTIONS(session)                                                                     \
	LAYOUT_OPTIONS(session),                                                                   \
		INTEGER_OPTION("perf-paranoid", "N", &(session)->perf_paranoid, -1, 4,             \
			       "lower perf_event_paranoid to N until teardown"),                   \
		FLAG_OPTION("shrink-others", &(session)->request.shrink_others,                    \
			    "narrow cgroups that claim the CPUs, until teardown"),                 \
		TEXT_OPTION(                                                                       \
			"tune", "NAME,...", &(session)->request.tunes,                             \
			"quieten the machine further: watchdog, stat-interval, governor, "         \
			"idle-latency, numa-balancing, mce, or all of these; and rt-throttling")

#define ISOLATE_OPTIONS(session)                                                                   \
	CHOICE_OPTION("isolate", "machine|own", &(session)->scope,                                 \
		      "set up for this command only, and tear down however it ends"),              \
		SETUP_OPTIONS(session)
