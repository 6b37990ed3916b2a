/* What a partition may be called, and the cgroup that follows from its name. */
#pragma once

#include "spec/spec.h"

/* Checks a name for a partition that is about to be added to spec. */
int name_check(const struct spec *spec, const char *name, struct error *error);
char *name_to_group(const char *name);
char *name_to_slice(const char *name);
/* Some other text, made fit to be a name. */
char *name_from_text(const char *text);
