/*
 * What a partition holds: services, an existing slice, or an adopted program. It says which of
 * those go together, and which of an adopted program's threads belong inside.
 */
#pragma once

#include "machine/hierarchy.h"
#include "spec/spec.h"

/* Refuses keys of one partition that do not go together. */
int workload_check(const struct spec *spec, const struct partition *partition, struct error *error);
/* Refuses a program or a slice that two partitions name. */
int workloads_check_apart(const struct spec *spec, struct error *error);
/* Whether two partitions want the same slice, service or threads. */
bool workloads_clash(const struct partition *partition, const struct partition *other);
/* The key by which a partition got its slice, for errors. */
const char *workload_slice_key(const struct partition *partition);
/* The same for its adopted program. */
const char *workload_adoption_key(const struct partition *partition);

/* Appends every thread of the program, inside the partition or not. None if it is not running. */
void program_threads(const struct partition *partition, const struct hierarchy *hierarchy,
		     struct pids *tids);
/* Whether one of them belongs in the partition. */
bool program_wants(const struct partition *partition, const struct task *task);

/* An error lists this many of a program's threads. */
#define MOST_THREADS_NAMED 12

/* For an option's patterns that match none of a program's threads, which have these names. */
int refuse_thread_patterns(const char *option, const char *program, const struct strings *patterns,
			   const struct strings *names, struct error *error);

struct strays {
	struct pids outside; /* threads that belong in the partition, and are not */
	struct pids inside;  /* and the reverse: they were born there */
};

void program_find_strays(const struct partition *partition, const struct hierarchy *hierarchy,
			 struct strays *strays);
void strays_free(struct strays *strays);
#define auto_strays CLEANUP(strays_free)

/* "redis-server.service", "container web", or "process 812 (feed)". */
char *program_describe(const struct partition *partition);
/* A sentence on where to find the names of such programs, after a blank; or "". */
const char *program_where_listed(const struct partition *partition);
