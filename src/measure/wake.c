/* wake: how late a sleep to an absolute time ends. */
#include "measure/probe.h"

#include <sys/prctl.h>

#define WARM_UP_PERIODS 30

static void wake_loop(struct probe *probe)
{
	const struct loop_settings *settings = &probe->settings;
	const int64_t start = settings->start_ns;
	const int64_t interval = settings->interval_ns;
	const int64_t end = start + settings->duration_ns;

	for (int64_t due = start + interval; due <= end && !probe_is_stopped(probe);) {
		struct timespec deadline = timespec_of(due);

		if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) != 0)
			continue;
		int64_t now = monotonic_ns();
		int64_t late = MAX(now - due, 0);
		int64_t missed = MIN(late, end - due) / interval;

		probe_record(probe, (struct queued_stall){due - start, late, now});
		probe_settle(probe, now);
		probe->missed_periods += missed;
		due += (missed + 1) * interval;
	}
}

static void wake_warm_up(struct probe *probe)
{
	struct loop_settings *settings = &probe->settings;

	prctl(PR_SET_TIMERSLACK, 1);
	settings->interval_ns = MIN(settings->interval_ns, NS_PER_MS);
	settings->duration_ns = WARM_UP_PERIODS * settings->interval_ns;
	wake_loop(probe);
	const struct worst *seen = &probe->series.worst;

	/* Twice the median: the list of the worst is long enough to hold every sample. */
	settings->threshold_ns = 2 * seen->items[seen->count / 2].length_ns;
}

const struct mode mode_wake = {"wake", true, wake_warm_up, wake_loop};
