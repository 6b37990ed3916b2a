/* Everything that the steps depend on, read once before any change. */
#pragma once

#include "cpuset/journal/state.h"
#include "cpuset/plan/demand.h"
#include "cpuset/plan/threads.h"
#include "machine/cgroup_tree.h"
#include "machine/irqs.h"

/* A thread outside the partitions that may run on their CPUs. */
struct intruding_thread {
	struct task task;
	cpus_t *cpus;
};

struct survey {
	struct hierarchy hierarchy;
	struct journal_state recorded;
	bool knows_stuck_irqs;
	enum partition_support support;
	bool nesting_needs_lists;
	bool under_systemd;	  /* which then manages the cpusets of its units */
	struct bans irqbalance;	  /* as it reports them itself, in original */
	struct strings scattered; /* the adopted partitions that have threads on the wrong side */
	cpus_t *online;
	cpus_t *isolcpus;
	cpus_t *isolated; /* by any partition or by isolcpus=; NULL if the kernel does not say */
	struct cgroup_tree tree;
	struct irqs irqs;
	struct cpu_ranks ranks;	      /* of the partitions that steer IRQs */
	int64_t huge_page_bytes;      /* 0 unless some are wanted */
	struct thread_survey threads; /* that rules concern */
	json_t *values; /* from the path of each setting that is wanted or saved, to its text */
	struct {
		struct intruding_thread *items;
		size_t count;
	} intruding_threads;
	struct pids reset_members; /* that were started on some CPUs of a partition, and have all */
};

enum survey_depth {
	SURVEY_SETTINGS,   /* no threads */
	SURVEY_NEEDED,	   /* what the steps need */
	SURVEY_BYSTANDERS, /* also who shares the CPUs in own scope, where that is no fault */
};

/*
 * What is not there, or cannot be read, is left out; skipped settings go to notes. The affinities
 * of clear_threads, if any, are not read.
 */
void survey_take(const struct state *state, const struct spec *wanted, enum survey_depth depth,
		 const struct id_set *clear_threads, struct survey *survey, struct strings *notes);
void survey_free(struct survey *survey);
#define auto_survey CLEANUP(survey_free)

/* NULL if the file is not there. */
const char *survey_value(const struct survey *survey, const char *path);
void survey_put_value(struct survey *survey, const char *path, const char *value);
/* Saves, in recorded, the affinity that is owed to each IRQ which that does not know yet. */
void survey_save_irqs(struct survey *survey);
/* Gives whether their mask is to be read like any setting's, and not left to the kernel. */
bool survey_workqueues(struct survey *survey, const struct spec *wanted,
		       const struct demand *demand);
/* Reads the pools of huge pages and the limits on swap that the spec asks for. */
void survey_memory(struct survey *survey, const struct spec *wanted);
