/* The journal on disk, in a private folder that is also the lock. */
#pragma once

#include "base/strings.h"
#include "cpuset/journal/record.h"

#define STATE_FOLDER "/run/quietcore"
/* The placer holds it locked, and ends when it is removed. */
#define PLACER_LOCK STATE_FOLDER "/placer"

enum journal_access {
	JOURNAL_READ,	/* changes nothing, so it works on a read-only /run */
	JOURNAL_WRITE,	/* if there is a folder */
	JOURNAL_CREATE, /* makes the folder if need be */
};

struct journal {
	enum journal_access access;
	const char *folder;
	int folder_fd; /* -1 if there is no folder, and so no records */
	struct records records;
	size_t committed; /* records that are on disk */
};

#define JOURNAL_CLOSED                                                                             \
	{                                                                                          \
		.folder_fd = -1                                                                    \
	}

/* Waits for the lock. A journal of an earlier boot is set aside, with a note. */
int journal_open(struct journal *journal, const char *folder, enum journal_access access,
		 struct strings *notes, struct error *error);
/* Writes the records added since the last commit, with one write. */
int journal_commit(struct journal *journal, struct error *error);
/* Puts other records, which it takes over, in place of all. A failure leaves the file whole. */
int journal_replace(struct journal *journal, struct records *records, struct error *error);
/* Removes the file, or sets it aside if some of it could not be read. */
int journal_finish(struct journal *journal, struct error *error);
void journal_close(struct journal *journal);

/* Adds a record in memory; the fields follow the kind. */
#define journal_add(journal, kind, ...) RECORDS_ADD(&(journal)->records, kind, __VA_ARGS__)
