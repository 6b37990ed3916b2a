/* The journal's format: a header line, then one record a line. docs/safety.md specifies it. */
#pragma once

#include "base/error.h"

#define JOURNAL_VERSION 1
#define RECORD_MOST_FIELDS 6

/* The comments name each kind's fields. */
enum record_kind {
	RECORD_LAYOUT,	   /* scope, worker, load, housekeeping, worker's nodes, load's nodes */
	RECORD_OWNER,	   /* pid, birth time: the command that --isolate set up for */
	RECORD_SET,	   /* path, type, old value, new value */
	RECORD_CONTROLLER, /* cpuset is to be enabled at the root */
	RECORD_GROUP,	   /* name */
	RECORD_PIN,	   /* tid, birth time, CPUs */
	RECORD_UNPINNED,   /* tids; it also closes a run of pins */
	RECORD_IRQS,	   /* the IRQs that existed at setup */
	RECORD_STUCK,	   /* an IRQ that the kernel would not move */
	RECORD_READY,	   /* setup finished */
	RECORD_UNDOING,	   /* teardown began */
	RECORD_REALTIME,   /* tid, birth time, policy, priority */
	RECORD_KIND_COUNT
};

struct record {
	enum record_kind kind;
	char *fields[RECORD_MOST_FIELDS];
};

struct records {
	struct record *items;
	size_t count;
	char boot_id[64];
	size_t whole_bytes; /* up to the last complete line */
	size_t damaged;	    /* complete lines that are no records */
};

/* Fails only on a header that is not ours, or too new. A torn last line is left out. */
int records_parse(const char *text, size_t size, struct records *records, struct error *error);
void records_add(struct records *records, enum record_kind kind, const char *const *fields);
/* The first record of a kind, or NULL. */
const struct record *records_find(const struct records *records, enum record_kind kind);
void records_free(struct records *records);

void records_print_header(FILE *out, const char *boot_id);
void record_print(FILE *out, const struct record *record);
