/* explain --follow: takes each stall and freeze out of a session as it ends, and forgets the rest.
 */
#pragma once

#include "explain/history.h"
#include "explain/storm.h"

#define RECENT_STALLS 1024

struct follower {
	struct explain_session *session;
	struct history history;
	struct storm storm;
	/* Stalls that wait for their stacks, as the session's freezes do. Only the span of each
	 * turn is set. */
	struct freezes stalls;
	struct thread_span recent[RECENT_STALLS]; /* that have been logged */
	size_t recent_count;
	int64_t next_forgetting_ns, next_renewal_ns;
	size_t most_intervals; /* since memory was last given back */
	bool was_empty;
	char *module; /* the kernel's latest, when its symbols were read */
};

/* The session has begun, and traces. earlier is a result to carry on from, or NULL. */
void follower_start(struct follower *follower, struct explain_session *session, json_t *earlier);
/* Call it each time that the session has continued, and once it has ended. Gives the new lines. */
json_t *follower_take(struct follower *follower, bool has_ended);
void follower_free(struct follower *follower);
