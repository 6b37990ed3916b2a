#include "trace/kernel_stack.h"

#include "base/alloc.h"

struct kernel_symbol {
	uint64_t address;
	size_t name; /* its place in names */
};

static int lowest_first(const void *left, const void *right)
{
	return COMPARE(((const struct kernel_symbol *)left)->address,
		       ((const struct kernel_symbol *)right)->address);
}

/* It stays empty if the file cannot be read, or hides its addresses. */
static void read_symbols(struct kallsyms *symbols)
{
	FILE *file = fopen(symbols->path, "re");
	char line[1024];
	size_t size;

	symbols->is_read = true;
	if (!file)
		return;
	FILE *names = must(open_memstream(&symbols->names, &size));

	while (fgets(line, sizeof(line), file)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || strlen(rest) <= strlen(" t ") || !strchr("tTwW", rest[1]))
			continue;
		const char *name = rest + strlen(" t ");

		if (starts_with(name, "__pfx_")) /* padding before each function */
			continue;
		*LIST_ADD(symbols) = (struct kernel_symbol){address, (size_t)ftell(names)};
		/* After a dot comes what the compiler did to it, and after a tab its module. */
		fwrite(name, 1, strcspn(name, ".\t\n"), names);
		fputc('\0', names);
	}
	must_close_memory(names);
	fclose(file);
	LIST_SORT(symbols, lowest_first);
}

const char *kallsyms_name(struct kallsyms *symbols, uint64_t address)
{
	if (!symbols->is_read)
		read_symbols(symbols);
	size_t low = LIST_COUNT_UP_TO(symbols, address, address);

	return low ? symbols->names + symbols->items[low - 1].name : "";
}

void kallsyms_free(struct kallsyms *symbols)
{
	free(symbols->items);
	free(symbols->names);
	*symbols = (struct kallsyms){.path = symbols->path};
}

struct reason_row {
	struct kernel_reason reason;
	const char *functions[MOST_PATTERNS];
};

static const struct reason_row waits[] = {
#define WAIT(cause, name, ...) {{CAUSE_##cause, name}, {__VA_ARGS__}},
#include "result/cause_table.h"
};

static const struct reason_row locks[] = {
#define LOCK(name, ...) {{CAUSE_LOCK, name}, {__VA_ARGS__}},
#include "result/cause_table.h"
};

/* The place of the first function that matches, or the stack's depth. */
static size_t find_function(struct kallsyms *symbols, struct kernel_stack stack,
			    const char *const patterns[MOST_PATTERNS])
{
	size_t place = 0;

	while (place < stack.depth &&
	       !patterns_match(patterns, kallsyms_name(symbols, stack.addresses[place])))
		place++;
	return place;
}

/* The first function from a place on that does not match. */
static const char *function_past(struct kallsyms *symbols, struct kernel_stack stack, size_t place,
				 const char *const patterns[MOST_PATTERNS], const char *fallback)
{
	for (; place < stack.depth; place++) {
		const char *function = kallsyms_name(symbols, stack.addresses[place]);

		if (!patterns_match(patterns, function))
			return function;
	}
	return fallback;
}

/* A lock has no name at run time, so it goes by the function that asked for it. */
static struct kernel_reason name_lock(struct kallsyms *symbols, struct kernel_stack stack,
				      size_t place, struct kernel_reason unnamed)
{
	static const char *const primitives[MOST_PATTERNS] = {
		"*rwsem*", "*rwbase*", "*mutex*", "*down_[rw]*", "*rtlock*", "rt_*_lock*",
	};
	const char *caller = function_past(symbols, stack, place, primitives, unnamed.name);

	for (const struct reason_row *row = locks; row < locks + COUNT_OF(locks); row++)
		if (patterns_match(row->functions, caller))
			return row->reason;
	return (struct kernel_reason){CAUSE_LOCK, caller};
}

/* With cause CAUSE_UNKNOWN, any row will do. The name is NULL if none does. */
static struct kernel_reason find_wait(struct kallsyms *symbols, struct kernel_stack stack,
				      enum cause cause)
{
	for (const struct reason_row *row = waits; row < waits + COUNT_OF(waits); row++) {
		if (cause != CAUSE_UNKNOWN && cause != row->reason.cause)
			continue;
		size_t place = find_function(symbols, stack, row->functions);

		if (place < stack.depth && row->reason.cause == CAUSE_LOCK)
			return name_lock(symbols, stack, place, row->reason);
		if (place < stack.depth)
			return row->reason;
	}
	return (struct kernel_reason){0};
}

struct kernel_reason kernel_stack_wait(struct kallsyms *symbols, struct kernel_stack stack)
{
	static const char *const scheduler[MOST_PATTERNS] = {"*schedule*"};
	/* What every wait has on top, and so says nothing of this one. */
	static const char *const plumbing[MOST_PATTERNS] = {
		"*bpf_*", "*trace*", "*schedule*", "*wait_for_co*", "*bit_wait*", "*wait*_bit*",
	};
	struct kernel_reason reason = find_wait(symbols, stack, CAUSE_UNKNOWN);

	if (reason.name)
		return reason;
	/* What lies above the scheduler is the tracer's own, whatever it is named. */
	size_t place = find_function(symbols, stack, scheduler);

	return (struct kernel_reason){CAUSE_IO,
				      function_past(symbols, stack, place, plumbing, UNNAMED_WAIT)};
}

struct kernel_reason kernel_stack_work(struct kallsyms *symbols, struct kernel_stack stack)
{
	static const char *const fault[MOST_PATTERNS] = {"*exc_page_fault", "do_mem_abort"};
	static const char *const after_interrupt[MOST_PATTERNS] = {"*irq_exit_rcu", "irq_exit"};
	struct kernel_reason reason = find_wait(symbols, stack, CAUSE_LOCK);

	if (find_function(symbols, stack, after_interrupt) < stack.depth)
		return (struct kernel_reason){CAUSE_SOFTIRQ, "(not traced)"};
	if (reason.name || find_function(symbols, stack, fault) == stack.depth)
		return reason;
	return (struct kernel_reason){CAUSE_FAULT, "minor"};
}

struct kernel_stack kernel_stack_of_thread(struct kallsyms *symbols, struct kernel_stack stack)
{
	static const char *const interrupt[MOST_PATTERNS] = {
		"asm_sysvec_*",	     "asm_common_interrupt", "asm_fred_entrypoint*",
		"el[01][ht]_64_irq", "el[01]_irq",	     "el0_irq_naked",
	};
	static const char *const traced[MOST_PATTERNS] = {"finish_task_switch", "try_to_wake_up"};
	size_t place = MIN(find_function(symbols, stack, interrupt) + 1,
			   find_function(symbols, stack, traced));

	return (struct kernel_stack){stack.addresses + place, stack.depth - place};
}
