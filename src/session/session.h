/* Where a command runs: in the partitions that are up, in its own with --isolate, or in none. */
#pragma once

#include "cpuset/setup.h"
#include "worker/binding.h"

#define NO_PERF_PARANOID INT64_MIN

struct session {
	const char *scope; /* of setup, or of --isolate; NULL to use what is up */
	int64_t perf_paranoid;
	struct setup_request request;
	char perf_paranoid_text[24];
	enum topology_detail detail;
	struct topology topology;
	struct partition partition;
	int guardian; /* while our own partitions are up; else 0 */
	char *broken; /* why the isolation failed to hold, or NULL */
	bool never_held;
	int64_t checked_ns;
	struct notes notes;    /* for the result */
	struct outcome undone; /* what tearing down has to tell */
};

#define SESSION_DEFAULTS                                                                           \
	{                                                                                          \
		.perf_paranoid = NO_PERF_PARANOID, .request.layout.node = NO_NODE                  \
	}

/* Reads the machine, and completes the request from the options. sysroot may be NULL. */
int session_survey(struct session *session, const char *sysroot, struct error *error);
/* The same for this machine; then checks an --isolate request, or finds what is up. */
int session_open(struct session *session, struct error *error);
/* The layout that is up, or else the one that the options ask for. */
int session_layout(struct session *session, struct layout *layout, struct error *error);
/* With --isolate, these set up and tear down; otherwise they only check the isolation. */
int session_set_up(struct session *session, struct error *error);
int session_tear_down(struct session *session, struct error *error);
void session_free(struct session *session);
#define auto_session CLEANUP(session_free)

/* Whether there is, or will be, a partition. */
bool session_is_partitioned(const struct session *session);
/* The scope, unless it did not hold even at the start. */
enum isolation session_isolation(const struct session *session);
/* Makes binding one of our groups. It needs root, unless we are in there already. */
int session_binding(const char *group, struct binding *binding, struct error *error);
/* Notices a break in the isolation. It is cheap enough to call at any rate. */
void session_watch(struct session *session);
/* Moves the calling process off cpus, or says that it cannot. */
void session_step_aside(struct session *session, const cpus_t *cpus);
