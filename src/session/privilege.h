/* What to tell a user who is not root. */
#pragma once

#include "base/error.h"

int require_root(const char *action, struct error *error);
