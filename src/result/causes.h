/* What follows from the rows of cause_table.h. The BPF filter includes this, so it needs no libc.
 */
#pragma once

#include <stdbool.h>

/* The name of the culprit when the kernel throttles real-time tasks. */
#define REALTIME_LIMIT "real-time limit"
/* The same for a sleep that outlasts the watch. */
#define NOT_WOKEN "(not woken)"
/* The same for the time from SIGSTOP or the like until SIGCONT. */
#define STOPPED "(stopped)"
#define MOST_PATTERNS 6

enum cause {
#define CAUSE(id, ...) CAUSE_##id,
#include "result/cause_table.h" /* its CAUSE rows */
	CAUSE_COUNT
};

enum topic {
	TOPIC_NONE,
#define TOPIC(id, ...) TOPIC_##id,
#include "result/cause_table.h" /* its TOPIC rows */
	TOPIC_COUNT
};

enum interrupt {
	INTERRUPT_NONE,
#define INTERRUPT(cause, name, system, tracepoint) INTERRUPT_##tracepoint,
#include "result/cause_table.h" /* its INTERRUPT rows */
	INTERRUPT_COUNT
};

/* Only name and topic are required. An internal culprit is one of the program's own threads. */
struct cause_row {
	const char *name; /* in JSON, and for people */
	enum topic topic;
	enum topic internal_topic;
	struct {
		enum topic topic;
		const char *names[MOST_PATTERNS];
	} except; /* culprits with such a name have another topic */
	/*
	 * What measure advises for a CPU, if not the topic's remedy. A fix depends on the
	 * partitions that are up and on the kernel, which doctor knows.
	 */
	const char *cpu_remedy;
	/* They come before the culprit's name to tell of a spike, in place of "cause:". */
	const char *words, *internal_words;
	bool is_interrupt; /* so those too short to be a stall are added up as well */
	bool is_task; /* so a picture says that it holds the CPU, and a table gives its function */
};

struct topic_row {
	const char *name;
	const char *fault; /* what the time was lost to */
	const char *remedy;
	bool isolation_helps;
};

extern const struct cause_row cause_rows[CAUSE_COUNT];
extern const struct topic_row topic_rows[TOPIC_COUNT];

/* CAUSE_UNKNOWN for a name that has no row, as in a result from a later version. */
enum cause cause_named(const char *name);
/* The topic of the culprit that has this cause and name. */
enum topic cause_topic(enum cause cause, const char *name, bool is_internal);
/* Whether any of a row's shell patterns matches the name. */
bool patterns_match(const char *const patterns[MOST_PATTERNS], const char *name);
