/* JSON from outside, within limits that are checked before any memory is spent on it. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define LARGEST_JSON (64U << 20)
#define DEEPEST_JSON 32

/* It may change text. If the JSON is embedded, lines that are not JSON may follow it. */
json_t *parse_json(char *text, bool is_embedded, struct error *error);
