/* The kernel's news of every thread on the machine, from its process events connector. */
#pragma once

#include "base/common.h"

enum task_event_kind {
	TASK_BORN,
	TASK_RENAMED, /* by exec too */
	TASK_ENDED,
	TASK_EVENTS_LOST,
};

struct task_event {
	enum task_event_kind kind;
	pid_t tid, process;
	pid_t parent; /* of a process that was born */
};

/* A descriptor to poll. -1 without root, in a container, and where the kernel has no connector. */
int task_events_open(void);
/* It never waits, and gives false when there is no more. */
bool task_events_next(int fd, struct task_event *event);
/* Before Linux 6.6 the kernel would go on making events for nobody. */
void task_events_close(int *fd);
