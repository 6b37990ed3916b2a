/* The threads that explain follows, living and ended, in bounded memory. */
#pragma once

#include "base/strings.h"
#include "machine/usage.h"
#include "trace/timeline/account.h"
#include "trace/timeline/freezes.h"

#include <sys/queue.h>

#define THREAD_CHAINS 2048
/* Beyond these, the ended threads that lost least are added up as one. */
#define MOST_ENDED_THREADS 128
#define MOST_WINDOWS 5
/* So many of the worst freezes, of the worst stalls and of the worst spikes get stacks. */
#define MOST_STACKS 16
/* The state of a thread that /proc no longer has. */
#define PROC_GONE 'X'

enum place {
	PLACE_UNSURE, /* its next event will tell */
	PLACE_ON_CPU,
	PLACE_QUEUED,
	PLACE_ASLEEP,
	PLACE_BLOCKED,
	PLACE_ENDED,
};

/* A wait that another task ended. */
struct held_wait {
	struct span span;
	struct holder holder;
	uint64_t object; /* what it waited on */
	bool is_held_up; /* the holder was at work throughout */
};

struct thread {
	pid_t tid, process;
	pid_t inner_tid; /* as its own PID namespace numbers it, or 0 */
	char name[32];
	bool is_wanted;	  /* by its latest name */
	struct span life; /* as far as it is accounted for */
	struct usage at_start, latest;
	char latest_state; /* as /proc last had it; 0 if it was never looked at */
	int64_t lost_events;
	int64_t frozen_ns; /* once it or the watch has ended */
	struct account account;
	struct turns turns;
	struct homes told_homes;       /* to the filter */
	int64_t next_probe_ns, probes; /* for polls that the filter would not see */
	struct span logged;	       /* of a stall or freeze that had not ended yet */

	/* Where it stands at the end of life. */
	enum place place;
	int cpu;
	char first_state;	  /* as /proc had it; 0 once events have been lost */
	culprit_id held_by;	  /* a wait, or a throttle */
	bool is_throttled;	  /* while it is queued */
	bool is_realtime;	  /* while it is queued */
	int64_t throttled_ns;	  /* when it last was */
	int64_t woken_ns;	  /* or 0, if it is not on its way from a sleep */
	culprit_id fault, search; /* each 0 unless it is in a page fault, or searching for memory */
	uint64_t progress;	  /* when it last blocked */
	bool resumes_wait;	  /* it is blocked again, having got no further */
	struct held_wait last_wait;
	int64_t news_ns;     /* when it last got something from outside, if only through others */
	int64_t prompted_ns; /* the same, or a timeout */
	LIST_ENTRY(thread) in_queue, in_chain;
};

struct thread_table {
	struct thread **items; /* in no order */
	size_t count;
	LIST_HEAD(, thread) chains[THREAD_CHAINS]; /* the living, by tid */
	size_t living;
	struct dying {
		pid_t tid;
		char name[TASK_NAME_BYTES];
	} dying[THREAD_CHAINS]; /* the latest wanted one to end, likewise */
	struct thread folded;	/* its life only has a length */
	size_t folded_count;
	const struct strings *patterns; /* which names are wanted; all, if there is none */
	struct accounting accounting;
	struct freezes freezes;
	/* The last long stretch of work that ended in a wait for a condition. */
	struct release {
		struct span work;
		struct holder holder;
		pid_t process;
	} release;
};

void thread_table_start(struct thread_table *threads, const struct strings *patterns,
			int64_t threshold_ns, int64_t now_ns);
/* NULL unless it is living. */
struct thread *thread_table_find(const struct thread_table *threads, pid_t tid);
/* The one that had this number then, living or ended. NULL if there is none. */
const struct thread *thread_table_find_during(const struct thread_table *threads, pid_t tid,
					      struct span span);
struct thread *thread_table_add(struct thread_table *threads, pid_t tid, int64_t now_ns);
void thread_table_rename(const struct thread_table *threads, struct thread *thread,
			 const char *name);
/* Keeps those of its long turns that are freezes. It will have no more. */
void thread_table_judge(struct thread_table *threads, const struct thread *thread);
/* The usual turn if, by what is known so far, this one is a freeze; or else 0. */
int64_t thread_table_judge_now(const struct thread_table *threads, const struct thread *thread,
			       const struct turn *turn);
/* It may free this thread, or another that has ended. */
void thread_table_end(struct thread_table *threads, struct thread *thread);
/* It is no longer followed while it gives its memory back, which can take long. */
bool thread_table_is_dying(const struct thread_table *threads, pid_t tid, const char *name);
void thread_table_blame(const struct thread_table *threads, const struct thread *thread,
			struct span span, struct blame *blame);
/* Makes the timelines forget, if they have grown too large. */
void thread_table_thin(struct thread_table *threads);
/* For a log: forgets what ended before a moment, and marks the culprits of the rest. */
void thread_table_forget(struct thread_table *threads, int64_t before_ns);
void thread_table_free(struct thread_table *threads);

struct window {
	const struct thread *thread;
	struct span span; /* of the stall */
};

/* A stretch of time, and some on either side. */
struct span window_span(const struct thread_table *threads, struct span span);
/* Around the worst stalls of the wanted threads, worst first. Gives how many there are. */
size_t thread_table_windows(const struct thread_table *threads, struct window *windows,
			    size_t most);
