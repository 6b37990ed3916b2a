/*
 * Culprits: who took a thread's time, as a cause and a name, such as the task "logrotate". Each is
 * known by a small number, under which time is added up within one stall and over many.
 */
#pragma once

#include "base/id_set.h"
#include "base/json.h"
#include "trace/kernel_stack.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is written in this order */
struct culprit {
	enum cause cause;
	const char *name;
	uint64_t function; /* the kernel function of a timer, work item, IPI or wait; or 0 */
	bool is_internal;  /* a thread of the very program, or an IPI from one */
	/* Of the task or the sender, where they are known. */
	pid_t process, sender_tid;
	int priority; /* as the kernel counts */
	const char *sender;
};

typedef uint16_t culprit_id;

/* Every table starts with these. */
enum {
	CULPRIT_LOST_EVENTS,
	CULPRIT_UNSEEN,
	CULPRIT_FORGOTTEN,
	CULPRIT_SILENCE,
	CULPRIT_IDLE,
	CULPRIT_OWN_CODE,
	CULPRIT_OWN_THREADS,
	CULPRIT_STILL_ASLEEP,
	CULPRIT_STOPPED,
	CULPRIT_REALTIME_LIMIT,
	CULPRIT_MINOR_FAULT,
	CULPRIT_MAJOR_FAULT,
	CULPRIT_RECLAIM,
	CULPRIT_COMPACTION,
	FIRST_CULPRITS
};

#define MOST_CULPRITS 8192

struct culprits {
	struct known_culprit *items;
	size_t count;
	culprit_id *index;   /* a hash table of 1 + id */
	size_t used;	     /* the other items have been forgotten */
	size_t first_unused; /* none comes before it */
	bool has_unlocated;
	struct id_set observers; /* our own processes */
};

void culprits_start(struct culprits *culprits);
/*
 * Copies it, if it is new. Past MOST_CULPRITS, newcomers of one cause share "(others)". Past a few
 * processes of one name, the rest share a culprit with no process.
 */
culprit_id culprits_add(struct culprits *culprits, const struct culprit *culprit);
/* An uninterruptible wait, by its kernel stack. It is told apart when functions are named. */
culprit_id culprits_add_wait(struct culprits *culprits, const uint64_t *stack, size_t depth);
/* The one that stands for all processes of its name. */
culprit_id culprits_anyone_like(struct culprits *culprits, culprit_id id);
/* Counts a wake-up by this culprit. A process that keeps waking the program is its client. */
void culprits_count_wake(struct culprits *culprits, culprit_id id);
/* Finds the cgroups of the new ones that are tasks. Call it often, as they may end. */
void culprits_locate(struct culprits *culprits);
/* Names those with a function or a stack that have been added since the last call. */
void culprits_name_functions(struct culprits *culprits, struct kallsyms *symbols);
/* Naming can show that two are the same. This gives one number for both. */
culprit_id culprits_resolve(const struct culprits *culprits, culprit_id id);
/* It lasts until the next is added. */
const struct culprit *culprits_get(const struct culprits *culprits, culprit_id id);
bool culprits_is_observer(const struct culprits *culprits, culprit_id id);
/* Adds "cause" and "name", and "function" and "internal" where they apply. */
void culprits_put_briefly(const struct culprits *culprits, culprit_id id, json_t *object);
/* The same, with all that is known of its task. */
void culprits_put(const struct culprits *culprits, culprit_id id, json_t *object);
/* So that a watch of weeks never fills the table. Mark each that is held anywhere, and sweep. */
void culprits_mark(struct culprits *culprits, culprit_id id);
void culprits_sweep(struct culprits *culprits);
void culprits_free(struct culprits *culprits);

/* As /proc/softirqs has it. */
const char *softirq_name(uint64_t number);

#define MOST_CHARGES 12
#define MOST_TALLIES 256

/* Who took the time within one stall. With more culprits than fit, the least gives way. */
struct charges {
	struct charge {
		culprit_id culprit;
		uint32_t times;
		int64_t ns;
	} items[MOST_CHARGES];
	size_t count;
	int64_t total_ns;
};

void charges_add(struct charges *charges, culprit_id culprit, int64_t ns);
/* All zeros if it has none. */
struct charge charges_find(const struct charges *charges, culprit_id culprit);
/* Joins those that naming showed to be the same. */
void charges_resolve(struct charges *charges, const struct culprits *culprits);
/* fallback if there is none. */
culprit_id charges_largest(const struct charges *charges, culprit_id fallback);
void charges_mark(const struct charges *charges, struct culprits *culprits);
void charges_clear(struct charges *charges);

/* The same over many stalls. Past MOST_TALLIES, newcomers of one cause share "(others)". */
struct tallies {
	struct tally {
		culprit_id culprit;
		int64_t stalls, lost_ns, worst_ns;
		int64_t interrupts, short_ns; /* the part of lost_ns that was in no stall */
	} * items;
	size_t count;
};

void tallies_add(struct tallies *tallies, struct culprits *culprits, struct tally more);
/* Adds each of from, as it is known once functions are named. */
void tallies_merge(struct tallies *into, struct culprits *culprits, const struct tallies *from);
/* Joins those that naming showed to be the same, and puts the most time lost first. */
void tallies_rank(struct tallies *tallies, struct culprits *culprits);
json_t *tally_json(const struct tally *tally, const struct culprits *culprits);
void tallies_free(struct tallies *tallies);
#define auto_tallies CLEANUP(tallies_free)
