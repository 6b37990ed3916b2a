/*
 * All that depends on a result's "kind". No other file compares the names of kinds. Tables and
 * plots are named here and made in src/render; most of them appear wherever their fields do.
 */
#pragma once

#include "base/json.h"

/* What its series are called after, which decides what each is compared with in another file. */
enum naming {
	NAMED_FREELY,
	NAMED_AFTER_FILE,     /* if there is only one: the format has no names */
	NAMED_AFTER_COMMAND,  /* unless the user gave a name, which is then kept beside it */
	NAMED_LIKE_HYPERFINE, /* the same, but a name may stand in the command's place */
	NAMED_AFTER_THREAD    /* names repeat, and threads come and go */
};

/* Which ratios are plotted, and held against --max-change. */
enum ratios {
	RATIOS_OF_CHANGES, /* those in "changes", if it has any */
	RATIOS_OF_PAIRS,   /* "ratio" and its like, from paired runs of A and B */
	RATIOS_OF_TRIAL,   /* isolated over free, for each of its figures */
	RATIOS_UNPLOTTED   /* as RATIOS_OF_CHANGES, but with no plot and no table of changes */
};

/* Each is a row of table_sets in render/tables.c. */
enum tables {
	TABLES_OF_MEASUREMENT,
	TABLES_OF_FILES,
	TABLES_OF_THREADS,
	TABLES_OF_LOG,
	TABLES_OF_EXPERIMENT,
	TABLES_OF_COMMANDS,
	TABLES_OF_TRIAL,
	TABLES_OF_TUNES
};

/* What CSV and Prometheus's format hold. */
enum exports {
	EXPORTS_SERIES,
	EXPORTS_COMMANDS,
	EXPORTS_TUNES,
	EXPORTS_TRIAL,
	EXPORTS_STATUS
};

/* What a row leaves out is as for a plain measurement of latency. */
struct kind {
	const char *name;

	/* What its samples are. */
	const char *title;	  /* of their table */
	const char *axis;	  /* of their plots */
	const char *samples_were; /* as in "99% of samples were 5 us or less" */

	/* Its verdict. NULL for the worst series, or for its "changes" if it has some. */
	void (*say)(const json_t *result, FILE *out);
	bool (*is_bad)(const json_t *result); /* or NULL */

	/* What it is compared with. */
	enum naming naming;
	enum ratios ratios;
	bool compares_own_series; /* each with the first, when the file is read alone */
	bool holds_files;	  /* in "sources", each with a label of its own */

	/* How it is shown. */
	enum tables tables;
	enum exports exports;
	bool has_trials;    /* they get a table of counters, and no histogram */
	bool hides_cpu_map; /* no CPU was set aside for it */
};

/* A kind that this version does not know is a plain measurement, with a name of NULL. */
struct kind kind_of(const json_t *result);
/* By name, so two kinds that this version does not know may differ. */
bool are_of_one_kind(const json_t *result, const json_t *other);
