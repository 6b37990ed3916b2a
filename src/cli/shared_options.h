/* The rows of options that several commands have. */
#pragma once

#include "cli/options.h"
#include "import/read.h"
#include "session/session.h"
#include "worker/identity.h"

/* What to set up. */

#define WORKER_OPTIONS(flags)                                                                      \
	TEXT_OPTION("worker-cpus", "LIST", &(flags)->worker_cpus,                                  \
		    "the worker's CPUs, such as 6-7"),                                             \
		CORES_OPTION("cores", flags,                                                       \
			     "or choose N whole cores, or a share such as 25% (default 1)"),       \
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

#define HOSTED_OPTIONS(container, vm)                                                              \
	TEXT_OPTION("container", "NAME", container, "or a Podman or Docker container"),            \
		TEXT_OPTION("vm", "NAME", vm, "or the vCPUs of a libvirt guest")

#define ADOPT_TARGET_OPTIONS(program)                                                              \
	TEXT_OPTION("unit", "UNIT", &(program)->unit,                                              \
		    "a running service or scope, instead of a PID"),                               \
		HOSTED_OPTIONS(&(program)->container, &(program)->vm)

#define ADOPT_LAYOUT_OPTIONS(program)                                                              \
	TEXT_OPTION("pin", "PATTERN", &(program)->pin,                                             \
		    "give each thread with such a name a CPU to itself"),                          \
		INTEGER_OPTION("fifo", "PRIO", &(program)->fifo, 1, 99,                            \
			       "and run those under SCHED_FIFO"),                                  \
		TEXT_OPTION("threads", "PATTERN", &(program)->threads,                             \
			    "only the threads with such a name, as in 'match-*,rx'"),              \
		TEXT_OPTION("name", "NAME", &(program)->name,                                      \
			    "of the partition (default: the program's)"),                          \
		TEXT_OPTION("cpus", "LIST", &(program)->flags.worker_cpus,                         \
			    "the same as --worker-cpus"),                                          \
		FLAG_OPTION("balance", &(program)->balance,                                        \
			    "let the kernel spread the threads, as it does by default on several " \
			    "CPUs"),                                                               \
		FLAG_OPTION("no-balance", &(program)->no_balance,                                  \
			    "do not, for a program that pins its threads"),                        \
		FLAG_OPTION(                                                                       \
			"leave-cgroup", &(program)->leave_cgroup,                                  \
			"if it shares a scope with others, move it out, and so out of its limits")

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

/* As whom a user's command runs. */

#define IDENTITY_OPTION_NAMES "--user, --clean-env, --rtprio and --memlock"

#define IDENTITY_OPTIONS(identity, what)                                                           \
	TEXT_OPTION("user", "USER", &(identity)->user_text, "run " what " as this user"),          \
		FLAG_OPTION("clean-env", &(identity)->cleans_environment,                          \
			    "give " what " a fresh environment"),                                  \
		TEXT_OPTION("rtprio", "PRIO", &(identity)->rtprio_text,                            \
			    "let " what " take real-time priorities up to PRIO"),                  \
		TEXT_OPTION("memlock", "SIZE", &(identity)->memlock_text,                          \
			    "let " what " lock this much memory, or 'unlimited'")

/* How to read files of samples. */

struct read_words {
	const char *unit, *column, *decimal, *rows;
};

#define READ_OPTIONS(words)                                                                        \
	CHOICE_OPTION("unit", "ns|us|ms|s", &(words)->unit,                                        \
		      "of samples whose heading names none"),                                      \
		TEXT_OPTION("column", "NAME|N|all", &(words)->column,                              \
			    "the column that holds the samples"),                                  \
		CHOICE_OPTION("decimal", "point|comma", &(words)->decimal,                         \
			      "the decimal mark, where the file leaves it open"),                  \
		CHOICE_OPTION("rows", "samples|counts", &(words)->rows,                            \
			      "what a table's rows are, where it leaves that open")

static inline struct read_options read_options_of(const struct read_words *words)
{
	struct read_options options = {.column = words->column};

	if (words->unit)
		options.unit_ns = time_unit_ns(words->unit, strlen(words->unit));
	if (words->decimal)
		options.decimal_mark = same_text(words->decimal, "comma") ? ',' : '.';
	if (words->rows)
		options.rows = same_text(words->rows, "counts") ? ROWS_COUNTS : ROWS_SAMPLES;
	return options;
}
