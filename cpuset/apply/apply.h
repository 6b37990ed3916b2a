/* Runs steps: record, write, read back. A step whose work is already done is skipped. */
#pragma once

#include "cpuset/journal/change.h"
#include "cpuset/plan/steps.h"

/* What follows a failure depends on the aim of the change. */
int apply_steps(const struct change *change, const struct steps *steps, struct error *error);

/* The steps that have a file of their own. */
int apply_value(const struct change *change, const struct set_step *step, struct error *error);
int apply_ban(const struct change *change, const struct ban_step *step, struct error *error);
/*
 * Before a change: journals what each thread should get back. The first call takes every thread as
 * it is; later ones add those born since, and those that someone else has re-pinned.
 */
int pins_save(const struct change *change, struct error *error);
/* After it: gives each thread its recorded CPUs, less the reserved ones, and reads them back. */
int pins_apply(const struct change *change, struct error *error);
/* Gives each thread what the rules say; or only frees those that no rule concerns any more. */
int threads_apply(const struct change *change, bool only_frees, struct error *error);
/* Whether path is the list of CPUs or of nodes of a v2 cgroup, which systemd may have a say in. */
bool is_cpuset_list(const struct hierarchy *hierarchy, const char *path);
