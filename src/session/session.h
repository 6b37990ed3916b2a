/*
 * What a command does around its work, in a partition that is up, in its own with --isolate, or in
 * none: it sets up, checks that the isolation holds, tears down, and records all that in a result.
 * A session begins with one of the choices in cpu_choice.h.
 */
#pragma once

#include "cpuset/detector.h"
#include "cpuset/journal/change.h"
#include "measure/progress.h"
#include "result/result.h"
#include "spec/flags.h"
#include "worker/binding.h"

/* Whom a command that names no partition may share one with. It never shares a service's. */
enum sharing {
	SHARE_WITH_MEMBERS,
	SHARE_FREE_CPUS, /* of the partition named worker; any other must be empty */
	SHARE_NOTHING,
};

struct session {
	/* From the options. */
	struct spec_flags flags;
	const char *isolate; /* "machine" or "own"; NULL to use what is up */
	const char *in;	     /* the partition's name; NULL for the default */
	const char *cpus;    /* --cpus, which may tell the partition */
	enum sharing sharing;
	bool uses_load;
	bool may_take_one_core; /* where --isolate cannot have as many as the flags ask for */
	bool checks_intruders;	/* all along, and not only at the start and the end */
	bool may_lease;		/* cores of the partition, with --in and --cores */
	void (*announce)(const char *text); /* that it has to wait for those; may be NULL */
	bool will_exec;
	enum topology_detail detail;

	struct topology topology;
	struct state state; /* with --isolate, locked from choosing CPUs until they are ours */
	struct hierarchy hierarchy;
	struct spec spec;		/* in force, or as it will be */
	const struct partition *worker; /* in spec; NULL if there is no partition */
	const struct partition *load;	/* NULL if there is none */
	char *lease;			/* the list of CPUs that it has to itself there, or NULL */
	bool has_no_way_out;		/* it was started inside, so it keeps to those */
	int reaper;			/* while our own partitions are up; else 0 */
	struct detector detector;
	int64_t looked_ns;
	char *broken; /* why the isolation failed to hold, or NULL */
	bool never_held;
	bool torn_down;		 /* by someone else */
	json_t *machine;	 /* as it was while our own partitions were up */
	json_t *disturbed;	 /* other programs on the measured CPUs, or NULL */
	struct strings notes;	 /* for the result */
	struct strings warnings; /* those of the notes that are to be told before the work */
	struct outcome undone;	 /* what tearing down has to tell */
};

#define SESSION_DEFAULTS                                                                           \
	{                                                                                          \
		.flags = SPEC_FLAGS_DEFAULTS, .state = STATE_CLOSED                                \
	}

/* Whoever started the work, and shows how it goes. */
struct display {
	struct progress progress;
	/* A message for the user at once. It gets the progress's context. */
	void (*announce)(void *context, const char *text);
};

/* A command that measures. Its job holds the options, the session and all that it finds. */
struct work {
	/* Chooses where to run, and changes nothing. */
	int (*prepare)(void *job, struct error *error);
	/* Sets the session up, and measures. The caller tears it down, however this ends. */
	int (*perform)(void *job, const struct display *display, struct error *error);
	/* After the teardown. The caller owns it. */
	json_t *(*make_result)(void *job);
};

/* Of the partitions; or, where there are none, as setup would choose it. */
int session_layout(struct session *session, struct layout *layout, struct error *error);
/* Whether its options ask for cores of a partition that is up. */
bool session_asks_for_lease(const struct session *session);
/* Whether there is, or will be, a partition. */
bool session_is_partitioned(const struct session *session);
/* The partition's scope, unless it did not hold even at the start. */
enum isolation session_isolation(const struct session *session);
/* Moves the calling process off cpus, or says that it cannot. */
void session_avoid_cpus(struct session *session, const cpus_t *cpus);

/* For --isolate: chooses the CPUs, and keeps the lock so that no other command takes them. */
int isolate_reserve(struct session *session, struct error *error);
/* For a command that sets up only much later. The CPUs may be gone by then. */
void isolate_unlock(struct session *session);
/* Gives our partitions this tune and no other; NULL for none. */
int isolate_retune(struct session *session, const char *tune, struct error *error);

/* With --isolate, these set up and tear down; otherwise they only check the isolation. */
int session_set_up(struct session *session, struct error *error);
int session_tear_down(struct session *session, struct error *error);
/* Notices a break in the isolation. It is cheap enough to call at any rate. */
void session_poll(struct session *session);
/* The same at once, and with a whole survey. It waits for a change that is under way. */
void session_check(struct session *session);
/* Repairs what session_set_up found broken. */
int session_repair(struct session *session, struct error *error);

/* Records where a result was measured, the session's notes, and whether it is valid. */
void result_describe_session(json_t *result, const struct session *session,
			     enum isolation isolation, const cpus_t *worker, const cpus_t *load);
void session_free(struct session *session);
