/* What a program lost and got done in one stretch of a session, and what was left for the others.
 */
#pragma once

#include "explain/session.h"

/* Signs of work done, the most telling first. */
enum work_kind {
	WORK_SENT,	  /* bytes, on sockets */
	WORK_TRANSFERRED, /* bytes read and written */
	WORK_WAKE_UPS,
	WORK_CPU, /* nanoseconds */
	WORK_KINDS
};

struct totals {
	int64_t duration_ns;
	int64_t lost_ns; /* as explain counts it, but for what we took ourselves */
	int64_t work[WORK_KINDS], calls[WORK_KINDS];
	int64_t rest_ns;    /* of CPU time, to all other programs; or UNAVAILABLE */
	int64_t unknown_ns; /* to lost events, in the thread that has most */
	bool is_saturated;  /* some thread wanted a CPU nearly all the time */
};

/* Between the two calls, totals holds the counts at the start. */
void totals_begin(struct explain_session *session, struct totals *totals);
/* Adds to causes what the time was lost to. */
void totals_end(struct explain_session *session, struct totals *totals, struct tallies *causes);
