/* Turns the filter's records into each thread's intervals. It is pure: they go in, in order. */
#pragma once

#include "trace/bpf/records.h"
#include "trace/timeline/thread_table.h"

#define REMEMBERED_CGROUPS 16

struct tracked_cpu {
	culprit_id owner; /* CULPRIT_UNSEEN until a record says */
	bool is_interrupted;
	struct thread *running; /* if that is followed */
	LIST_HEAD(, thread) queue;
	size_t queued;
	int64_t used_ns;  /* by followed threads */
	int64_t heard_ns; /* when it last told of an interrupt */
};

struct tracker {
	struct thread_table *threads;
	struct tracked_cpu *items;
	size_t count;
	int64_t now_ns;
	bool sees_polls;       /* always */
	int64_t calls_seen_ns; /* or else since when, this time */
	uint32_t losses;
	int64_t events, lost_events;
	/* Gives a new string, or NULL. */
	char *(*name_cgroup)(uint64_t id);
	struct throttler {
		uint64_t id;
		culprit_id culprit;
	} throttlers[REMEMBERED_CGROUPS];
	size_t throttler_count;
};

void tracker_start(struct tracker *tracker, struct thread_table *threads, size_t cpu_count,
		   char *(*name_cgroup)(uint64_t id));
void tracker_feed(struct tracker *tracker, const struct traced *record);
/* For losses that no later record told of. losses counts all so far. */
void tracker_note_losses(struct tracker *tracker, uint32_t losses, int64_t now_ns);
/* What a thread has been doing since its last interval. STATE_UNKNOWN if no event has told. */
struct standing {
	enum thread_state state;
	culprit_id culprit;
} tracker_standing(const struct tracker *tracker, const struct thread *thread);
/* Accounts for a thread that is awake up to now, and cuts its stall there. It goes on as it was. */
void tracker_catch_up(struct tracker *tracker, struct thread *thread, int64_t now_ns);
/* Marks those that it holds, for culprits_sweep. */
void tracker_mark_culprits(const struct tracker *tracker);
/* Accounts for a thread up to now. Where no event tells what it did, its states in /proc do. */
void tracker_settle(struct tracker *tracker, struct thread *thread, int64_t now_ns);
void tracker_free(struct tracker *tracker);
