/* The stacks that threads were seen with, in bounded memory, and what several of them add up to. */
#pragma once

#include "trace/bpf/records.h"
#include "trace/culprits.h"
#include "trace/span.h"

#define FRAMES_BYTES 4096
#define UNNAMED_JIT "[JIT]"

/* The first byte of a frame. Its name follows. */
enum frame_kind {
	FRAME_NAMED = 'n',
	FRAME_UNNAMED = 'u', /* it has a file and an offset */
	FRAME_SYSTEM = 's',  /* in the C library or the like, and so never the answer */
	FRAME_BORDER = 'b',  /* no frame: the next is in another file */
	FRAME_JIT = 'j',     /* with no name */
};

/* As the unwinder sends it. */
struct unwound_sample {
	struct sample_facts facts;
	uint64_t kernel[SAMPLE_KERNEL_DEPTH];
	size_t size;
	char frames[FRAMES_BYTES]; /* innermost first, each with a NUL after it */
};

/* False if it is full. */
bool unwound_sample_add(struct unwound_sample *sample, enum frame_kind kind, const char *name);

struct sample {
	struct sample_facts facts;
	struct frames {
		char *text;
		size_t size;
	} user, kernel;	     /* the kernel's are addresses until they are named */
	culprit_id activity; /* once named: its own code, a system call, a fault or a lock */
	bool is_named;
	int worth;
};

struct samples {
	struct sample *items;
	size_t count;
	size_t bytes;
};

struct thread_span {
	pid_t tid;
	struct span span;
};

void samples_add(struct samples *samples, const struct unwound_sample *sample);
bool samples_are_too_many(const struct samples *samples);
/* Forgets half. The last to go are those in the spans, and then the latest. */
void samples_thin(struct samples *samples, const struct thread_span *spans, size_t count,
		  int64_t now_ns);
void samples_forget(struct samples *samples, int64_t before_ns);
/* The functions below need all of them named. */
void samples_name(struct samples *samples, struct kallsyms *symbols, struct culprits *culprits);

/* Some samples of one thread. The list is the caller's to free. */
struct profile {
	const struct sample **items;
	size_t count;
};

/* Those of a thread that stand for some of the span. */
struct profile samples_within(const struct samples *samples, struct thread_span within);
/* The one that has most in common with the rest. NULL if there is none. */
const struct sample *profile_typical(const struct profile *profile);
/* The innermost function of that one which most have, as a frame. NULL if there is none. */
const char *profile_function(const struct profile *profile, const struct sample *typical);
bool sample_has_function(const struct sample *sample, const char *const patterns[MOST_PATTERNS]);
/* Adds "stack" and "kernel_stack". They are null for no sample. */
void sample_put(const struct sample *sample, json_t *object);
void samples_free(struct samples *samples);
