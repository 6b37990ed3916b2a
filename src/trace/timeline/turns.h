/*
 * Learns where a thread waits for work, its homes, and how long it takes to get back to one: a
 * turn. It is pure. To mistake idleness for a freeze is the worse error, so a wait counts as one
 * for work unless something speaks against that.
 */
#pragma once

#include "base/units.h"
#include "result/series.h"
#include "trace/calls.h"
#include "trace/span.h"

/* A freeze is at least this long, and this many times as long as three in four turns. */
#define SHORTEST_FREEZE_NS (10 * NS_PER_MS)
#define FREEZE_PER_USUAL 10

#define MOST_SITES 8
#define TURN_COARSENING 5 /* leaves four buckets for each power of two */
#define TURN_BUCKETS 144  /* up to an hour */

/* A place where the thread sleeps or polls, told by its call and the depth of its stack. */
struct site {
	uint64_t sp, object;
	int number;
	enum call_kind kind;
	enum call_reach reach;
	int64_t visits, idle_ns;
	bool is_adopted; /* the loop has moved here */
	bool was_first;	 /* it slept long here before it had any habit */
};

struct turn {
	struct span span; /* it has no start while none is under way */
	uint64_t from_sp; /* the site that it began at; 0 for none */
	uint64_t wait_sp; /* that of its longest wait, unless a thread was seen to cause that */
	int64_t wait_ns;
	bool began_with_look;
};

struct effort {
	int64_t running_ns;
	int64_t reads, writes; /* in a total, only their lowest 16 bits */
};

/* All zeros is a thread that nothing is known of. */
struct turns {
	struct site sites[MOST_SITES];
	struct site *main; /* or NULL */
	struct turn turn;
	uint32_t lengths[TURN_BUCKETS];
	int64_t count, first_ns;
	/* Sleeps at one site with next to nothing between them, as when a timeout is retried. */
	struct wait {
		struct site *site;
		struct span span;
		int64_t sleeps, slept_at_ns, idle_ns;
		int64_t first_running_ns, last_running_ns; /* the thread's in all, as each began */
		struct turn before;
		int counted; /* 1 + the bucket that the turn before went into, or 0 */
		bool is_asleep, is_over, was_main, was_regular;
	} wait;
	/* Visits to one site with no home between them. */
	struct {
		const struct site *site;
		int64_t visits, slept_ns;
	} streak;
	bool parks;	  /* so it runs on many stacks, whose depths say nothing */
	int64_t unsited;  /* turns that ended with an answer or a read, and so at no site */
	int64_t awake_ns; /* since when it has neither slept nor looked */
	int64_t unslept_polls, first_poll_ns; /* in a row, with no other sign of life */
	struct effort effort, ordinary;	      /* in all when last told; and within short turns */
};

/* Each of these three may end a turn. It gives one that may prove a freeze, or one with no start.
 */
struct turn turns_sleep(struct turns *turns, const struct call *call, struct effort total,
			int64_t now_ns);
/* A poll, or with no call an answer to a client. last_ns is when it last did either. */
struct turn turns_look(struct turns *turns, const struct call *call, int64_t last_ns,
		       int64_t now_ns);
/* At any interrupt. */
struct turn turns_tick(struct turns *turns, struct effort total, bool sees_polls, int64_t now_ns);

enum waker_kind {
	WOKEN_BY_TIMER,
	WOKEN_BY_NEWS,	       /* from outside, or from a thread that had just got some */
	WOKEN_BY_BUSY_SIBLING, /* which was at work throughout the wait */
};

/* True if the whole of turns->wait has proved a wait for that waker. */
bool turns_wake(struct turns *turns, enum waker_kind waker, int64_t now_ns);
/* The same, if a busy sibling let go just after the last of those sleeps had timed out. */
bool turns_prove_held_up(struct turns *turns);
/* The turn that the end of the watch cuts short. */
struct turn turns_end(const struct turns *turns, int64_t now_ns);
/* After lost events. What it has learned stays. */
void turns_forget_turn(struct turns *turns);

/* Three in four turns take no longer. UNAVAILABLE until there have been enough. */
int64_t turns_usual_ns(const struct turns *turns);
/* By all that is known now. model has the usual turn: it is turns itself, or a twin's. */
bool turns_is_freeze(const struct turns *turns, const struct turns *model, const struct turn *turn);
/* Whether both run one event loop, of which the first has seen too little to judge by. */
bool turns_need_twin(const struct turns *turns, const struct turns *twin);
struct homes turns_homes(const struct turns *turns, bool sees_polls);
/* Whether its loop has been polling with no sleep. */
bool turns_spin(const struct turns *turns);
/* Whether it could be doing that, for all that is known. */
bool turns_may_spin(const struct turns *turns);
