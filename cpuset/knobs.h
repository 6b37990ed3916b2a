/* The system settings that setup may change, as one table. */
#pragma once

#include "base/notes.h"
#include "cpuset/setting.h"

/* When a row applies. */
enum knob_use {
	KNOB_MACHINE_SCOPE,
	KNOB_PERF_PARANOID, /* with --perf-paranoid, which gives the value */
	KNOB_TUNE,	    /* with --tune NAME or --tune all */
	KNOB_TUNE_BY_NAME,  /* with --tune NAME only */
};

/* How the wanted value follows from the current one. */
enum knob_rule {
	KNOB_EXACTLY,
	KNOB_AT_LEAST,
	KNOB_AT_MOST,
	KNOB_AVOID_CPUS
};

struct knob {
	const char *name;
	enum knob_use use;
	const char *path;
	const char *cpu_file; /* for each worker CPU, below path followed by its number */
	enum setting_type type;
	enum knob_rule rule;
	const char *value;
};

struct knob_choice {
	bool machine_scope;
	const char *tunes;	   /* "NAME,...", or NULL */
	const char *perf_paranoid; /* a number, or NULL */
};

/* One file of a chosen row, as it reads now. */
struct knob_reading {
	const struct knob *knob;
	char *path, *current;
	const char *value;
};

struct knob_readings {
	struct knob_reading *items;
	size_t count;
};

int knobs_check_names(const char *tunes, struct error *error);
/* A row that the machine lacks is skipped, with a note. */
void knobs_read(const char *root, const struct knob_choice *choice, const cpus_t *worker,
		struct knob_readings *readings, struct notes *notes);
void knob_readings_free(struct knob_readings *readings);
/* The value to write, or NULL if the current one will do. */
char *knob_wanted(const struct knob_reading *reading, const cpus_t *avoided, const cpus_t *refuge);
