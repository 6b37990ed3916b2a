/* The values of files under /proc and /sys: how they are read, and how they compare. */
#pragma once

#include "base/cpus.h"

enum value_type {
	VALUE_TEXT,
	VALUE_LIST,
	VALUE_MASK,
	VALUE_REQUESTED_MASK, /* newer kernels narrow it, and keep ours in PATH_requested */
	VALUE_FILE,	      /* a whole file of systemd's, which is empty where it is absent */
	VALUE_TYPE_COUNT
};

const char *value_type_name(enum value_type type);
/* VALUE_TEXT for a name that is not known. */
enum value_type value_type_named(const char *name);

char *value_read(const char *path, enum value_type type, struct error *error);
/* Whether a read or write failed because the file went, before it was opened or after. */
bool value_is_gone(const struct error *error);
/* Sets of CPUs compare as sets, and only within the given CPUs unless that is NULL. */
bool value_equal(enum value_type type, const char *left, const char *right, const cpus_t *within);
/* NULL for text and files. */
cpus_t *value_to_cpus(enum value_type type, const char *value);
char *value_from_cpus(enum value_type type, const cpus_t *cpus);
