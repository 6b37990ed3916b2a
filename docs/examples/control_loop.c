/*
 * A 1 kHz control loop that records how late each period starts, for `quietcore report`.
 *
 *   cc control_loop.c $(pkg-config --cflags --libs quietcore) -o control_loop
 *   ./control_loop loop.json
 */
#include <errno.h>
#include <quietcore.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define NS_PER_S 1000000000
#define PERIOD_NS 1000000
#define PERIODS 1000

static void sleep_until(int64_t ns)
{
	struct timespec when = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR)
		continue;
}

static int complain(const char *what, int status)
{
	fprintf(stderr, "cannot %s: %s\n", what, strerror(-status));
	return 1;
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "loop.json";
	int cpu = 0;
	int status = qc_worker_cpus(&cpu, 1);
	double position = 0;

	if (status > 0)
		status = qc_thread_pin(cpu);
	if (status < 0)
		return complain("pin to the worker's CPU", status);
	prctl(PR_SET_TIMERSLACK, 1);
	qc_recorder *lateness = qc_recorder_new("control loop");

	if (!lateness)
		return complain("make a recorder", -errno);
	int64_t due = qc_now_ns();

	for (int period = 0; period < PERIODS; period++) {
		due += PERIOD_NS;
		sleep_until(due);
		qc_recorder_add(lateness, qc_now_ns() - due);
		position += 0.01 * (1 - position); /* your controller goes here */
	}
	status = qc_recorder_save(lateness, path);
	qc_recorder_free(lateness);
	if (status < 0)
		return complain("save the result", status);
	printf("Settled at %.3f. Now run: quietcore report %s\n", position, path);
	return 0;
}
