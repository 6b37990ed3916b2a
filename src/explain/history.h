/*
 * What explain --follow remembers: counters, and the worst and the latest moments with their
 * timelines. It is bounded, and is all in the result, so a later run can carry on from that.
 */
#pragma once

#include "explain/session.h"

struct history {
	json_t *kept;	    /* those members of the result */
	char *label;	    /* that its counters have; the caller may replace it */
	int64_t earlier_ns; /* watched in earlier runs */
	int64_t earlier_lost_events;
	/* Since the caller last cleared them. */
	bool has_news, has_new_worst;
};

/* The name of the program that a document is the log of. NULL for any other, or for NULL. */
const char *history_program(const json_t *document);
/* earlier is the log of that program, or NULL. */
void history_start(struct history *history, const struct explain_session *session, json_t *earlier);
/* share has what is yet to be counted of it. The thread table must still have its timelines. */
void history_add(struct history *history, json_t *moment, struct tally share,
		 const struct thread_table *threads);
/* For a stall of which nothing else is kept. */
void history_count(struct history *history, enum cause cause, int64_t lost_ns);
/* As it stands now. The caller owns it. */
json_t *history_result(const struct history *history, struct explain_session *session);
void history_free(struct history *history);
