#include "cpuset/guardian.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cpuset/detach.h"
#include "cpuset/teardown.h"

#include <sys/socket.h>

#define TEARDOWN_ATTEMPTS 3

int guardian_start(struct error *error)
{
	auto_free char *owner = must_format("%d", getpid());
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot start the guardian process");
	bool started = detach_self(GUARDIAN_NAME, owner, ends[1], WITH_STDERR, error) == 0;

	close(ends[1]);
	if (started && TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1)
		return ends[0];
	close(ends[0]);
	return fail(error, "cannot start the guardian process, which restores the machine if this "
			   "command is killed.");
}

void guardian_dismiss(int fd)
{
	char nothing;

	if (send(fd, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(fd, &nothing, 1, 0)); /* ends as the guardian exits */
	close(fd);
}

int guardian_serve(const char *owner, struct outcome *outcome, struct error *error)
{
	int64_t pid;
	char dismissed;
	int status = -1;

	if (parse_integer(owner, 1, INT32_MAX, &pid, error) < 0)
		return -1;
	settle_detached(GUARDIAN_NAME);
	if (write(STDIN_FILENO, "", 1) != 1)
		return 0;
	if (read(STDIN_FILENO, &dismissed, 1) == 1)
		return 0;
	for (int attempt = 0; attempt < TEARDOWN_ATTEMPTS && status < 0; attempt++) {
		struct teardown_request request = {.owner = (pid_t)pid};
		auto_notes struct notes remaining = {0};

		notes_free(&outcome->failures);
		status = teardown(&request, outcome, &remaining, error);
	}
	return status;
}
