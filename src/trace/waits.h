/* Tells from a kernel stack what a thread waited for, uninterruptibly. */
#pragma once

#include "trace/culprits.h"

#define UNNAMED_WAIT "uninterruptible wait"

/* The stack has its innermost call first. The name may point into symbols. */
struct culprit wait_describe(const struct symbols *symbols, const uint64_t *stack, size_t depth);
