/* Reads a spec from an INI file. docs/spec.md describes the format. */
#pragma once

#include "spec/spec.h"

#define DEFAULT_SPEC_FILE "/etc/quietcore.conf"

/* The spec is checked, but not yet placed. Errors name the file and the line. */
int spec_read_file(const char *path, struct spec *spec, struct error *error);
/* The same for size bytes of text that came from path. */
int spec_parse(const char *path, const char *text, size_t size, struct spec *spec,
	       struct error *error);
