/* What applying and undoing work with, and what they have to tell. */
#pragma once

#include "cpuset/hierarchy.h"
#include "cpuset/journal.h"

struct outcome {
	size_t settings, irqs, threads, groups; /* changed by setup, or restored by teardown */
	size_t released;      /* threads that teardown let out of the partitions */
	struct notes changes; /* each setting, with its value */
	struct notes kept;    /* changed by someone else, and left so */
	struct notes warnings;
	struct notes failures;
};

static inline void outcome_free(struct outcome *outcome)
{
	notes_free(&outcome->changes);
	notes_free(&outcome->kept);
	notes_free(&outcome->warnings);
	notes_free(&outcome->failures);
}
#define auto_outcome CLEANUP(outcome_free)

struct change {
	const struct hierarchy *hierarchy;
	struct journal *journal;
	const cpus_t *reserved; /* taken from other tasks: none in own scope */
	struct outcome *outcome;
};
