/* Starts a command at a binding, in two steps, so that counting can begin just before exec. */
#pragma once

#include "worker/binding.h"

#include <pwd.h>

struct launch_request {
	char *const *argv;
	struct binding binding;
	const struct passwd *user; /* NULL to stay who we are */
	int fifo;		   /* priority, or 0 */
	int output_fd;		   /* its stdout; 0 to share ours */
	bool detached;		   /* in its own process group, with no stdin */
	bool dies_with_us;
};

struct launch {
	pid_t pid;
	int channel;
	int bind_cause; /* an errno if its memory could not be bound */
	bool exec_failed;
};

/* A name or a number. The result lasts until the next call. */
const struct passwd *launch_find_user(const char *name, struct error *error);
/* On success the child is in place, and waits for launch_release. */
int launch_prepare(const struct launch_request *request, struct launch *launch,
		   struct error *error);
int launch_release(struct launch *launch, struct error *error);
