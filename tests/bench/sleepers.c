/* sleepers PROCESSES THREADS: that many sleeping processes, of that many threads each. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STACK_BYTES 16384

static void *sleep_on(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void be_sleeper(long threads, int ready)
{
	pthread_attr_t small;
	pthread_t thread;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_attr_setguardsize(&small, 0);
	while (--threads > 0)
		if (pthread_create(&thread, &small, sleep_on, NULL) != 0)
			_exit(1);
	if (write(ready, "", 1) == 1)
		sleep_on(NULL);
	_exit(1);
}

int main(int argc, char **argv)
{
	for (long left = argc == 3 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		int ends[2];
		char byte;

		if (pipe(ends) < 0)
			return 1;
		if (fork() == 0)
			be_sleeper(strtol(argv[2], NULL, 10), ends[1]);
		close(ends[1]);
		if (read(ends[0], &byte, 1) != 1)
			return 1;
		close(ends[0]);
	}
	puts("ready");
	fflush(stdout);
	return getchar() != EOF; /* they end with our input */
}
