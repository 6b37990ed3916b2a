/* The names of the kernel's functions, and what a stack of them says. Innermost calls come first.
 */
#pragma once

#include "base/common.h"
#include "result/causes.h"

#define KALLSYMS "/proc/kallsyms"
#define UNNAMED_WAIT "uninterruptible wait"

/* Set path. It is read when a name is first needed. */
struct kallsyms {
	const char *path;
	bool is_read;
	struct kernel_symbol *items;
	size_t count;
	char *names;
};

/* The function that holds an address; "" if it is not known. It lasts as long as symbols. */
const char *kallsyms_name(struct kallsyms *symbols, uint64_t address);
void kallsyms_free(struct kallsyms *symbols);
#define auto_kallsyms CLEANUP(kallsyms_free)

struct kernel_stack {
	const uint64_t *addresses;
	size_t depth;
};

/* The name may point into the symbols. */
struct kernel_reason {
	enum cause cause;
	const char *name;
};

/* What a thread that is blocked there waits for. */
struct kernel_reason kernel_stack_wait(struct kallsyms *symbols, struct kernel_stack stack);
/* For one that runs there: a softirq, a lock that it spins for or a fault. Else the name is NULL.
 */
struct kernel_reason kernel_stack_work(struct kallsyms *symbols, struct kernel_stack stack);
/* The part of a sample's stack that is the thread's own, and not the sampler's. */
struct kernel_stack kernel_stack_of_thread(struct kallsyms *symbols, struct kernel_stack stack);
