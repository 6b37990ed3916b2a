/* The options that say what to set up, shared by setup, plan and --isolate. */
#pragma once

#include "cli/options.h"
#include "session/session.h"

#define WORKER_OPTIONS(flags)                                                                      \
	TEXT_OPTION("worker-cpus", "LIST", &(flags)->worker_cpus,                                  \
		    "the worker's CPUs, such as 6-7"),                                             \
		INTEGER_OPTION("cores", "N", &(flags)->cores, 1, CPUS_HIGHEST_NUMBER,              \
			       "or choose N whole cores of one node (default 1)"),                 \
		INTEGER_OPTION("node", "N", &(flags)->node, 0, HIGHEST_NODE,                       \
			       "the NUMA node to choose them on")

#define LAYOUT_OPTIONS(flags)                                                                      \
	WORKER_OPTIONS(flags),                                                                     \
		TEXT_OPTION("load-cpus", "LIST", &(flags)->load_cpus,                              \
			    "the noisy program's CPUs; " NO_LOAD " for no load partition")

#define MACHINE_OPTIONS(flags)                                                                     \
	CHOICE_OPTION("memory", "local|bind", &(flags)->memory,                                    \
		      "local (the default) takes pages from another node when its own is full; "   \
		      "bind does not"),                                                            \
		INTEGER_OPTION("perf-paranoid", "N", &(flags)->perf_paranoid, -1, 4,               \
			       "lower perf_event_paranoid to N until teardown"),                   \
		FLAG_OPTION("shrink-others", &(flags)->shrink_others,                              \
			    "narrow cgroups that claim the CPUs, until teardown"),                 \
		TEXT_OPTION("tune", "NAME,...", &(flags)->tunes,                                   \
			    "quieten the machine further: all, none, or names that quietcore(1) "  \
			    "lists")

#define SCOPE_OPTION(scope)                                                                        \
	CHOICE_OPTION("scope", "machine|own", scope,                                               \
		      "machine (the default) moves everything else off the CPUs; own only makes "  \
		      "cpusets for quietcore's children")

#define SETUP_OPTIONS(flags) LAYOUT_OPTIONS(flags), MACHINE_OPTIONS(flags)

#define ISOLATE_OPTION(session)                                                                    \
	CHOICE_OPTION("isolate", "machine|own", &(session)->isolate,                               \
		      "set up for this command only, and tear down however it ends")

#define SESSION_OPTIONS(session)                                                                   \
	TEXT_OPTION("in", "NAME", &(session)->in,                                                  \
		    "the partition (default: the one that has --cpus, else worker, else the "      \
		    "only one)"),                                                                  \
		ISOLATE_OPTION(session), MORE_OPTIONS, SETUP_OPTIONS(&(session)->flags)
