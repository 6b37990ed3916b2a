/* JSON from outside, within limits that are checked before any memory is spent on it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define LARGEST_JSON (64U << 20)
#define DEEPEST_JSON 32

/* The caller owns the document. */
json_t *parse_json(const char *text, struct error *error);
