/* The long turns of all threads. Each is a freeze, or may prove one when more is known. */
#pragma once

#include "trace/timeline/blame.h"
#include "trace/timeline/turns.h"

#define MOST_FREEZES 1024

struct freeze {
	struct turn turn;
	pid_t tid, process;
	char thread_name[32];
	struct blame blame;
	bool is_cut_short; /* by the end of the watch; or, in a log, it is still going on */
	int64_t usual_ns;  /* 0 until it has been judged */
};

struct freezes {
	struct freeze *items;
	size_t count;
	int64_t forgotten; /* the shortest, past MOST_FREEZES */
};

/* It replaces one of that thread which began at the same time. */
void freezes_add(struct freezes *freezes, const struct freeze *freeze);
/* Drops the turn of a thread that began before the bounds, and ended with them. */
void freezes_retract(struct freezes *freezes, pid_t tid, struct span bounds);
/* For a thread that will have no more turns: keeps those that are freezes. NULL keeps none. */
void freezes_judge(struct freezes *freezes, pid_t tid, const struct turns *turns,
		   const struct turns *model);
/* Longest first. */
void freezes_sort(struct freezes *freezes);
void freezes_free(struct freezes *freezes);
