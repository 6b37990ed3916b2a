/* JSON from outside, within limits that are checked before any memory is spent on it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define LARGEST_JSON (64U << 20)
#define DEEPEST_JSON 32

/* The caller owns the document. If it is embedded, lines that are not JSON may follow it. */
json_t *parse_json(const char *text, bool is_embedded, struct error *error);
