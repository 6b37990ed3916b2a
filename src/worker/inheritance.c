#include "worker/inheritance.h"

#include "base/alloc.h"
#include "base/units.h"

#include <fcntl.h>

#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* 0 if it is unset, or no number. */
static int64_t number_in(const char *variable)
{
	const char *text = getenv(variable);
	struct error ignored;
	int64_t number;

	if (!text || parse_integer(text, 0, INT32_MAX, &number, &ignored) < 0)
		return 0;
	return number;
}

void inherit_sockets_from(pid_t parent)
{
	if (!parent || number_in("LISTEN_PID") != parent)
		return;
	auto_free char *pid = must_format("%d", getpid());

	setenv("LISTEN_PID", pid, 1);
	unsetenv("LISTEN_PIDFDID"); /* it names the parent too, and is optional */
}

int inherit_no_stray_descriptors(void)
{
	auto_closedir DIR *folder = opendir("/proc/self/fd");
	int64_t last_kept = STDERR_FILENO;

	if (!folder)
		return -1;
	if (number_in("LISTEN_PID") == getpid())
		last_kept += number_in("LISTEN_FDS");
	/* Not closed yet: one of them reports a failed exec. */
	for (struct dirent *entry; (entry = readdir(folder));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > last_kept)
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
	return 0;
}

void inherit_clean_environment(void)
{
	static const char *const kept[] = {"TERM",	    "LANG",	    "TZ",
					   "LISTEN_PID",    "LISTEN_FDS",   "LISTEN_FDNAMES",
					   "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"};
	char *values[COUNT_OF(kept)];

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		values[i] = must_copy_optional(getenv(kept[i]));
	clearenv();
	setenv("PATH", STANDARD_PATH, 1);
	for (size_t i = 0; i < COUNT_OF(kept); i++) {
		if (values[i])
			setenv(kept[i], values[i], 1);
		free(values[i]);
	}
}
