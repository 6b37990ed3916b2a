/* What rules have given to threads, as the journal has it, and what each had of its own. */
#pragma once

#include "cpuset/journal/journal.h"

struct policy {
	int kind; /* SCHED_OTHER and so on, with its flags */
	int priority;
};

/* The sets are never NULL, and are empty for none. */
struct ruling {
	struct task_id task;
	cpus_t *own_cpus;
	struct policy own_policy;
	cpus_t *cpus;
	int fifo;
	size_t record; /* its place among the journal's records */
};

struct rulings {
	struct ruling *items; /* by tid, and then in the journal's order */
	size_t count;
};

void rulings_load(const struct records *records, struct rulings *rulings);
/* A thread's latest, or NULL. */
const struct ruling *rulings_find(const struct rulings *rulings, struct task_id task);
/* The same thread's one before, which still holds if a crash came in between. May be NULL. */
const struct ruling *rulings_before(const struct rulings *rulings, const struct ruling *ruling);
void rulings_free(struct rulings *rulings);
#define auto_rulings CLEANUP(rulings_free)

void ruling_record(const struct ruling *ruling, struct records *records);
void ruling_free(struct ruling *ruling);
/* Appends the latest of each living thread. */
void rulings_carry_over(const struct records *from, struct records *to);
/* Keeps the journal from growing with the threads that have come and gone. */
int rulings_prune(struct journal *journal, struct error *error);
