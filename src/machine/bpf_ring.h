/* Whether the kernel's BPF ring buffer is safe to write from the scheduler's tracepoints. */
#pragma once

#include "base/common.h"

struct btf;

/*
 * On PREEMPT_RT a spinlock_t sleeps, so a ring that has one can lock the machine up
 * (CVE-2024-50138). Distributions backport the fix, so only the kernel's types can tell.
 */
bool bpf_ring_lock_sleeps(const struct btf *types);
