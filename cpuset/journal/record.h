/* The journal's format: a header line, then one record a line. docs/safety.md specifies it. */
#pragma once

#include "machine/tasks.h"

#define JOURNAL_VERSION 3
#define RECORD_MOST_FIELDS 7

/* The comments name each kind's fields. */
enum record_kind {
	RECORD_SPEC,	   /* JSON; it is in force once a ready record follows */
	RECORD_READY,	   /* the change finished */
	RECORD_UNDOING,	   /* teardown began */
	RECORD_SEEN,	   /* path, type, value: what a setting was before anyone disturbed it */
	RECORD_SET,	   /* path, type, old value, new value */
	RECORD_CONTROLLER, /* cpuset is to be enabled at the root */
	RECORD_HOME,	   /* a cgroup that we made or took over, and its kind of home */
	RECORD_RELEASED,   /* a home that is no longer a partition, though it may still be there */
	RECORD_STUCK,	   /* IRQs that the kernel would not move */
	RECORD_DEAF,	   /* IRQs that will not move for as long as they have no handler */
	RECORD_PIN,	   /* tid, birth time, CPUs: outside the partitions */
	RECORD_UNPINNED,   /* tids; it also closes a run of pins */
	RECORD_OFFLINE,	   /* CPUs that threads may lack, as they were offline when those moved */
	RECORD_MEMBER,	   /* tid, birth time, CPUs, and the cgroup if run started it there */
	RECORD_REALTIME,   /* tid, birth time, policy, priority */
	RECORD_MOVED,	   /* tid, birth time, its cgroup, and the group that adopted it */
	RECORD_DELEGATED,  /* another's cgroup; 1 as cpuset is enabled below it, 0 once undone */
	RECORD_STARTED,	   /* a slice of someone else's that was not running */
	RECORD_RELOADED,   /* systemd has read the files that were set before this */
	RECORD_BAN,	   /* irqbalance's pid, its old bans, and those that it was told */
	RECORD_FENCED,	   /* no partition is safe here, so other cgroups are narrowed instead */
	RECORD_RULED,	   /* tid, birth time; its own CPUs, policy and priority; a rule's CPUs and
			      priority */
	/* Versions 1 and 2 only. */
	RECORD_GROUP, /* a home, whose kind follows from its name */
	/* Version 1 only. */
	RECORD_LAYOUT, /* scope, worker, load, housekeeping, worker's nodes, load's nodes */
	RECORD_OWNER,  /* pid, birth time: the command that --isolate set up for */
	RECORD_IRQS,   /* the IRQs that existed at setup */
	RECORD_KIND_COUNT
};

struct record {
	enum record_kind kind;
	char *fields[RECORD_MOST_FIELDS];
};

struct records {
	struct record *items;
	size_t count;
	long version;
	char boot_id[64];
	size_t whole_bytes; /* up to the last complete line */
	size_t damaged;	    /* complete lines that are no records */
};

/* Fails only on a header that is too new. A damaged one gives no boot_id. A torn last line is left
 * out. */
int records_parse(const char *text, size_t size, struct records *records, struct error *error);
void records_add(struct records *records, enum record_kind kind, const char *const *fields);
/* The same, with the fields after the kind. */
#define RECORDS_ADD(records, kind, ...)                                                            \
	records_add(records, kind, (const char *[RECORD_MOST_FIELDS]){__VA_ARGS__})
void records_add_copy(struct records *records, const struct record *record);
/* For the kinds whose first two fields name a task; up to two more may follow. */
void records_add_task(struct records *records, enum record_kind kind, struct task_id task,
		      const char *third, const char *fourth);
struct task_id record_task(const struct record *record);
/* The first record of a kind, or NULL. */
const struct record *records_find(const struct records *records, enum record_kind kind);
void records_free(struct records *records);
#define auto_records CLEANUP(records_free)

void records_print_header(FILE *out, const char *boot_id);
void record_print(FILE *out, const struct record *record);
