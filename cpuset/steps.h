/* What setup will do, as plain data from pure functions. --dry-run prints these very steps. */
#pragma once

#include "cpuset/survey.h"

enum step_kind {
	STEP_SAVE_PINS,
	STEP_SET, /* a file that is not ours, and must be restored */
	STEP_ENABLE_CONTROLLER,
	STEP_CREATE_GROUP,
	STEP_SET_GROUP, /* a file of our own group */
	STEP_GUARD_GROUP,
	STEP_SWEEP,
	STEP_APPLY_PINS,
};

#define NO_IRQ (-1)

struct step {
	enum step_kind kind;
	const char *group;
	char *file; /* a path for STEP_SET */
	char *value;
	enum setting_type type;
	int irq;	/* if not NO_IRQ, the kernel may refuse */
	bool unchecked; /* it reads back as invalid until a later step */
};

struct steps {
	struct step *items;
	size_t count;
};

/* Fails where another cgroup is in the way, and may not or cannot be narrowed. */
int steps_plan(const struct survey *survey, bool shrink_others, struct steps *steps,
	       struct error *error);
char *step_describe(const struct step *step, const struct hierarchy *hierarchy);
void steps_free(struct steps *steps);
#define auto_steps CLEANUP(steps_free)

/* For the planners of each cgroup version. file and value are taken over. */
void steps_plan_v1(const struct survey *survey, struct steps *steps);
void steps_plan_v2(const struct survey *survey, struct steps *steps);
struct step *steps_add(struct steps *steps, enum step_kind kind, const char *group);
struct step *steps_set(struct steps *steps, char *path, enum setting_type type, char *value);
struct step *steps_set_group(struct steps *steps, const char *group, const char *file,
			     const char *value);
void steps_set_group_list(struct steps *steps, const char *group, const char *file,
			  const cpus_t *list);
