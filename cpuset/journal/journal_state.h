/* What a journal's records come to: the spec in force, and what must be given back. */
#pragma once

#include "base/id_set.h"
#include "cpuset/journal/record.h"
#include "machine/settings.h"
#include "spec/spec.h"

/* A file that is not ours, with the value that teardown owes it. */
struct saved_value {
	char *path;
	enum value_type type;
	char *original;
	struct strings written; /* the values that we gave it; none if it was only seen */
	bool journalled;
};

/* While irqbalance is being told, it may have either bans. */
#define BANS_UNKNOWN "?"

/* What a running irqbalance leaves alone. */
struct bans {
	pid_t pid; /* 0 if there is none */
	char *original;
	char *told;
};

enum journal_phase {
	JOURNAL_EMPTY,
	JOURNAL_SETTING_UP,
	JOURNAL_READY,
	JOURNAL_CHANGING,
	JOURNAL_UNDOING,
};

struct journal_state {
	enum journal_phase phase;
	struct spec in_force;	/* empty until a setup has finished */
	struct spec unfinished; /* what a change that did not finish was to reach */
	cpus_t *touched;	/* reserved by any of those, or still set aside in a cgroup */
	cpus_t *missed;		/* that threads may lack, as they were offline when those moved */
	struct {
		struct saved_value *items;
		size_t count;
	} saved_values;
	json_t *saved_index;	  /* from a path to its place in saved_values */
	struct strings groups;	  /* that we made or took over, oldest first */
	json_t *homes;		  /* from each of those to its kind */
	struct strings delegated; /* others' cgroups below which we enabled cpuset */
	struct strings started_slices;
	struct bans bans;
	bool owes_reload; /* systemd's files have changed since it read them */
	bool enabled_controller;
	bool has_pins;
	bool is_fenced;
	struct id_set stuck_irqs;
	struct id_set deaf_irqs;  /* stuck only while they have no handler */
	struct id_set first_irqs; /* that a journal of version 1 saw at setup */
};

void journal_state_read(const struct records *records, struct journal_state *recorded);
void journal_state_free(struct journal_state *recorded);
#define auto_journal_state CLEANUP(journal_state_free)

/* NULL if there is none. The pointer lasts until the next is added. */
struct saved_value *saved_value_find(const struct journal_state *recorded, const char *path);
/* Adds one, or gives a known one another original. */
struct saved_value *saved_value_add(struct journal_state *recorded, const char *path,
				    enum value_type type, const char *original);
/* Whether value is one that we wrote. Sets of CPUs compare only within online. */
bool saved_value_explains(const struct saved_value *saved, const char *value, const cpus_t *online);
/* Appends the records that stand for it. */
void saved_value_record(const struct saved_value *saved, struct records *records);
void bans_free(struct bans *bans);
void records_add_spec(struct records *records, const struct spec *spec);

void journal_state_add_home(struct journal_state *recorded, const char *cgroup,
			    enum home_kind kind);
/* HOME_KIND_COUNT for a cgroup that is none of ours. */
enum home_kind journal_home(const struct journal_state *recorded, const char *cgroup);
void records_add_home(struct records *records, const char *cgroup, enum home_kind kind);

/* Whether a cgroup is one that we made, or lies below one. */
bool journal_owns(const struct journal_state *recorded, const char *cgroup);
/* The same, but not for v1's housekeeping group: whether its tasks are in a partition. */
bool journal_confines(const struct journal_state *recorded, const char *cgroup);
/* Why the machine may not be as the spec in force says, or NULL. */
const char *journal_staleness(const struct journal_state *recorded);
