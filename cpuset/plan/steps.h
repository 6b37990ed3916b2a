/* A change to the machine, as plain data. --dry-run prints the very steps that apply runs. */
#pragma once

#include "base/strings.h"
#include "machine/hierarchy.h"
#include "machine/settings.h"
#include "spec/spec.h"

/* The comments name the member of a step that a kind uses, if any. */
enum step_kind {
	/* These are about the whole machine, and have no group. */
	STEP_SET, /* set */
	STEP_SAVE_PINS,
	STEP_APPLY_PINS,
	STEP_FREE_THREADS,
	STEP_PLACE_THREADS, /* rules */
	STEP_HOLD_LIMITS,
	STEP_RELOAD,
	STEP_BAN,	 /* ban */
	STEP_CYCLE_CPUS, /* cpus */
	STEP_DRAIN_TIMERS,
	/* These are about one cgroup. */
	STEP_ENABLE_CONTROLLER,
	STEP_DISABLE_CONTROLLER,
	STEP_TAKE_HOME,	   /* home */
	STEP_RELEASE_HOME, /* home */
	STEP_GUARD_GROUP,
	STEP_SET_GROUP, /* set_group */
	STEP_SWEEP,
	STEP_GATHER,
	STEP_MOVE_PAGES, /* nodes */
	STEP_STOP_PRESSURE,
};

#define NO_IRQ (-1)

/* A file that is not ours, and must be restored. */
struct set_step {
	char *path;
	enum value_type type;
	char *value;
	char *original; /* what teardown is to give back */
	int irq;	/* if not NO_IRQ, the kernel may refuse */
	bool required;	/* and if it does, the change has failed */
};

/* A file of a partition's own cgroup. */
struct set_group_step {
	char *file;
	enum value_type type;
	char *value;
	bool unchecked; /* it reads back as invalid until a later step */
};

/* What irqbalance is to leave alone, as "CPUs;IRQs". */
struct ban_step {
	pid_t pid;
	char *bans;
	char *original;
};

/* It owns all that it points to. */
struct step {
	enum step_kind kind;
	char *group;
	union {
		struct set_step set;
		struct set_group_step set_group;
		struct ban_step ban;
		enum home_kind home;
		cpus_t *cpus;
		cpus_t *nodes;
		struct strings rules; /* in words */
	};
};

struct steps {
	struct step *items;
	size_t count;
};

/* Each copies its arguments. The pointer lasts until the next step is added. */
struct step *steps_add(struct steps *steps, enum step_kind kind, const char *group);
struct set_group_step *steps_set_group(struct steps *steps, const char *group, const char *file,
				       const char *value);
void steps_set_group_list(struct steps *steps, const char *group, const char *file,
			  const cpus_t *list);
/* Moves all of more to the end of steps. */
void steps_take(struct steps *steps, struct steps *more);
/* Drops the steps for one group. */
void steps_spare(struct steps *steps, const char *group);
void steps_free(struct steps *steps);
#define auto_steps CLEANUP(steps_free)

/* Appends a line for each step. */
void steps_describe(const struct steps *steps, const struct hierarchy *hierarchy,
		    struct strings *lines);
