/*
 * What a check is given, and how it words what it finds. The checks are in a file for each subject,
 * and doctor.c has their table.
 */
#pragma once

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/text.h"
#include "doctor/boot_line.h"
#include "doctor/tick.h"
#include "machine/tasks.h"
#include "spec/spec.h"

enum severity {
	SEVERITY_HIGH,
	SEVERITY_MEDIUM,
	SEVERITY_LOW
};

struct finding {
	const char *check;
	enum severity severity;
	char *summary;
	const char *effect;
	/* The fix has either or both. */
	char *advice;
	char *command; /* one line for a shell, to be run as it stands */
};

/* The partitions that are up or planned. Remedies must go through whatever made them. */
struct doctor_layout {
	bool is_up;
	bool has_cpus; /* all that are examined */
	bool has_own_scope;
	const char *file;   /* the spec file, or NULL */
	bool file_is_found; /* by that name, from here */
	const char *setup;  /* else the command that repeats it, or NULL if there is none */
};

struct doctor_request {
	const struct topology *topology;
	const cpus_t *cpus;
	const cpus_t *load;	    /* may be empty */
	enum answer reserved;	    /* whether the kernel keeps other tasks off cpus */
	struct id_set steered_irqs; /* onto them, on purpose */
	struct doctor_layout layout;
	const struct spec *spec; /* placed; may be NULL */
};

enum diagnosis {
	UNKNOWN,
	FINE,
	FOUND
};

struct doctor_context {
	const struct doctor_request *request;
	const struct topology *topology;
	const char *root; /* "" for this machine */
	const cpus_t *cpus;
	const struct kernel *kernel;
	const struct tasks_on_cpus *confined; /* the threads that may run only on cpus */
	const struct boot_line *boot_line;
	const struct ticks *ticks;
};

typedef enum diagnosis doctor_check(const struct doctor_context *context, struct finding *finding);

doctor_check check_tune; /* for one that is named after a tune, and needs no more */
doctor_check check_quota, check_partition, check_tuned, check_sched_ext, check_preemption,
	check_rt_throttling, check_fair_server;
doctor_check check_priorities;
doctor_check check_siblings, check_cache, check_virtualisation, check_steal, check_smis,
	check_idle_latency, check_turbo;
doctor_check check_irqs, check_irqbalance, check_irqaffinity, check_rps, check_xps;
doctor_check check_clocksource, check_nohz_full, check_tick, check_rcu_nocbs, check_rcu_normal,
	check_watchdog, check_tsc_watchdog;
doctor_check check_huge_pages, check_khugepaged, check_compaction, check_ksm, check_swap,
	check_locked_memory, check_stat_interval;

/* Sets the summary, and gives FOUND. */
enum diagnosis found(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* Adds a sentence to the advice. */
void advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void advise_write(struct finding *finding, const char *value, const char *path);
/* Gives false, and no advice, if the boot line has no argument of that name. */
bool advise_boot(const struct doctor_context *context, struct finding *finding, const char *name);
/* How to make cpus a partition of machine scope, or to mend the one that they are. */
void advise_reserving(const struct doctor_context *context, struct finding *finding,
		      const cpus_t *cpus);
/* Gives false, and no advice, unless the tune that the check is named after would help. */
bool advise_tune(const struct doctor_context *context, struct finding *finding);
/* The same, with other tunes that it needs: names is the whole list. */
bool advise_tunes(const struct doctor_context *context, struct finding *finding, const char *names);
/* Whether there is a tune that the check is named after, and it is in force. */
bool is_tuned(const struct doctor_context *context, const struct finding *finding);
/* For a file that is fine if it holds quiet. The fix is the check's tune, or else that write. */
enum diagnosis check_file(const struct doctor_context *context, struct finding *finding,
			  const char *path, const char *quiet);
