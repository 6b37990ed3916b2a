/* Tells cheaply whether anything has changed that is worth a survey. It disturbs no other CPU. */
#pragma once

#include "cpuset/survey.h"

struct lookout {
	struct {
		struct watched_file {
			char *path;
			int fd; /* -1 if it is opened for each look */
			uint64_t digest;
		} * items;
		size_t count;
	} files;
	/* A kernel thread that starts later may be allowed on these. NULL to look for none. */
	cpus_t *reserved;
	struct id_set kernel_threads;
	int64_t last_pid;
	int loadavg_fd;
};

/* Each starts afresh, from how things stand now. */
void lookout_on_partition(struct lookout *lookout, const struct hierarchy *hierarchy,
			  const struct partition *partition);
void lookout_on_machine(struct lookout *lookout, const struct survey *survey);

bool lookout_sees_change(struct lookout *lookout);
void lookout_free(struct lookout *lookout);
