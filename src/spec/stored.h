/* A placed spec as JSON, for the journal and its public copy. docs/safety.md lists the fields. */
#pragma once

#include "spec/spec.h"

json_t *spec_to_json(const struct spec *spec);
/* False, with spec empty, if document is not a whole spec. */
bool spec_from_json(const json_t *document, struct spec *spec);
/* It does not matter which file they came from. */
bool spec_equal(const struct spec *left, const struct spec *right);
