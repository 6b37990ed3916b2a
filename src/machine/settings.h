/*
 * Settings, which are files under /proc and /sys: how their values are read and compared, and the
 * table of those that quietcore changes, for setup, status and doctor.
 */
#pragma once

#include "base/cpus.h"
#include "base/strings.h"

enum value_type {
	VALUE_TEXT,
	VALUE_LIST,
	VALUE_MASK,
	VALUE_REQUESTED_MASK, /* newer kernels narrow it, and keep ours in PATH_requested */
	VALUE_FILE,	      /* a whole file of systemd's, which is empty where it is absent */
	VALUE_PAGES, /* the size of a pool of huge pages, without those that it has given up */
	VALUE_MEMORY_SWITCH, /* a cgroup.subtree_control, as MEMORY_ON or MEMORY_OFF */
	VALUE_TYPE_COUNT
};

#define SWAP_LIMIT_FILE "/memory.swap.max"
#define MEMORY_ON "+memory"
#define MEMORY_OFF "-memory"

const char *value_type_name(enum value_type type);
/* VALUE_TEXT for a name that is not known. */
enum value_type value_type_named(const char *name);

char *value_read(const char *path, enum value_type type, struct error *error);
/* Whether a read or write failed because the file went, before it was opened or after. */
bool value_is_gone(const struct error *error);
/* Sets of CPUs compare as sets, and only within the given CPUs unless that is NULL. */
bool value_equal(enum value_type type, const char *left, const char *right, const cpus_t *within);
/* NULL unless it is a list or a mask. */
cpus_t *value_to_cpus(enum value_type type, const char *value);
char *value_from_cpus(enum value_type type, const cpus_t *cpus);

#define DEFAULT_IRQ_AFFINITY "/proc/irq/default_smp_affinity"
/* The tunes that have no file, and act as CPUs come to a partition. */
#define TUNE_PRESSURE "pressure"
#define TUNE_DRAIN_TIMERS "drain-timers"
#define TUNE_CYCLE_CPUS "cycle-cpus"
/* In a list of tunes. */
#define TUNES_ALL "all"
#define TUNES_NONE "none"

/* When a row applies. */
enum setting_use {
	USE_MACHINE_SCOPE,
	USE_PERF_PARANOID, /* with perf-paranoid, which gives the value */
	USE_FREE_TUNE,	   /* in machine scope, unless tune none: it costs other programs nothing */
	USE_TUNE,	   /* with tune NAME, or tune all */
	USE_TUNE_BY_NAME,  /* with tune NAME only */
};

/* How the wanted value follows from the one that is there. */
enum setting_rule {
	RULE_EXACTLY,
	RULE_AT_LEAST,
	RULE_AT_MOST,
	RULE_AVOID_CPUS
};

/* A tune may have several rows, side by side. */
struct setting {
	const char *name;
	const char *path;     /* with a *, a pattern for as many files as there are; or NULL */
	const char *cpu_file; /* one for each CPU, below path followed by the CPU's number */
	const char *value;
	enum setting_use use;
	enum value_type type;
	enum setting_rule rule;
	bool reading_interrupts; /* the file's CPU, so it is not looked at while in force */
};

/* It ends with a row that has no name. */
extern const struct setting settings[];
#define for_each_setting(row) for (const struct setting *(row) = settings; (row)->name; (row)++)

/* A tune's last row, which is its main one. NULL if there is none. */
const struct setting *setting_named(const char *name);
/* The row that a file belongs to, or NULL. */
const struct setting *setting_of_file(const char *path);
bool setting_file_interrupts(const char *path);
/* Whether to say so if the row's file is missing: it was asked for, and nothing stands in. */
bool setting_should_exist(const struct setting *setting);
bool setting_is_pattern(const struct setting *setting);
bool setting_is_tune(const struct setting *setting);
/* Whether a list of tunes, which may say "all" or "none", asks for the setting. */
bool setting_is_among(const struct setting *setting, const struct strings *tunes);

struct setting_path {
	char text[160];
};
/* cpu matters only for a row with a cpu_file. */
struct setting_path setting_path(const struct setting *setting, int cpu);

/* What a row is to reach: a value, or CPUs to keep off, as its rule says. */
struct setting_goal {
	const char *value;
	const cpus_t *avoided;
};
bool setting_meets(const struct setting *setting, const char *value,
		   const struct setting_goal *goal);

enum tune_state {
	TUNE_UNAVAILABLE,
	TUNE_IN_FORCE,
	TUNE_OFF
};

/* The file that shows a tune to be off. */
struct tune_reading {
	char path[160];
	char value[128];
};

/* Whether a tune holds for all of cpus, on the machine below root. */
enum tune_state tune_examine(const char *root, const struct setting *tune, const cpus_t *cpus,
			     struct tune_reading *reading);
