/* The one writer of files under /proc and /sys, and how their values compare. */
#pragma once

#include "base/cpus.h"

enum setting_type {
	SETTING_TEXT,
	SETTING_LIST,
	SETTING_MASK,
	/* A mask that newer kernels narrow by themselves; what was asked for is in PATH_requested.
	 */
	SETTING_REQUESTED_MASK,
	SETTING_TYPE_COUNT
};

const char *setting_type_name(enum setting_type type);

char *setting_read(const char *path, enum setting_type type, struct error *error);
int setting_write(const char *path, const char *value, struct error *error);
/* Writes and reads back: the kernel accepts some writes and then ignores them. */
int setting_change(const char *path, enum setting_type type, const char *value,
		   struct error *error);

/* Sets of CPUs compare as sets, and only within the given CPUs unless that is NULL. */
bool setting_equal(enum setting_type type, const char *left, const char *right,
		   const cpus_t *within);
/* NULL for SETTING_TEXT. */
cpus_t *setting_to_cpus(enum setting_type type, const char *value);
char *setting_from_cpus(enum setting_type type, const cpus_t *cpus);
