#include "cpuset/detach.h"

#include "cpuset/write.h"
#include "machine/host.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* systemd kills a unit by its cgroup, so leave the one that we were started from. */
static void leave_unit(void)
{
	struct error ignored;

	value_write("/sys/fs/cgroup/unified/cgroup.procs", "0", &ignored);
	value_write("/sys/fs/cgroup/systemd/cgroup.procs", "0", &ignored);
	/* Linux 6.1 gives a task that enters the root every CPU, those of partitions too. */
	if (value_write("/sys/fs/cgroup/cgroup.procs", "0", &ignored) == 0)
		task_set_affinity(0, NULL);
}

/* Out of our session and family. One that speaks for a dead command is deaf to signals too. */
static _Noreturn void become(char *const *argv, int input, enum detached_stderr errors)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	sigset_t blocked;

	sigemptyset(&blocked);
	if (errors == WITH_STDERR)
		sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	if (machine_runs_systemd())
		leave_unit();
	if (setsid() < 0)
		_exit(0);
	if (fork() != 0)
		_exit(0);
	if (null < 0)
		_exit(1);
	if (dup2(input, STDIN_FILENO) < 0)
		_exit(1);
	if (dup2(null, STDOUT_FILENO) < 0)
		_exit(1);
	if (errors == WITHOUT_STDERR)
		dup2(null, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	execv("/proc/self/exe", argv);
	_exit(1);
}

bool detach_self(const char *name, const char *argument, int input, enum detached_stderr errors)
{
	pid_t child = fork();

	if (child == 0)
		become((char *[]){(char *)name, (char *)argument, NULL}, input, errors);
	if (child < 0)
		return false;
	return TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) > 0;
}

void settle_detached(const char *name)
{
	struct error ignored;

	prctl(PR_SET_NAME, name);
	if (chdir("/") < 0)
		return;
	value_write("/proc/self/oom_score_adj", "-1000", &ignored);
}
