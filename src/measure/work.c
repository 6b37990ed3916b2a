/* work: the time of equal units of floating-point work. */
#include "measure/probe.h"

#define WARM_UP_UNITS 20
#define WARM_UP_NS (200 * NS_PER_MS)
#define STALL_PERCENT 10

/* Each step needs the one before, so the time does not depend on what the compiler can overlap. */
static void work_unit(double *table, int64_t steps)
{
	double value = 1;

	for (int64_t step = 0; step < steps; step++) {
		value = value * 0.999 + 0.5;
		table[step % WORK_TABLE_LENGTH] = value;
	}
	__asm__ volatile("" : : "r"(table) : "memory");
}

static void work_loop(struct probe *probe)
{
	const struct loop_settings *settings = &probe->settings;
	const int64_t start = monotonic_ns();
	const int64_t end = start + settings->duration_ns;
	int64_t began = start;

	/* Units follow each other with no gap, so that no stall falls between two. */
	for (int64_t unit = 0;
	     unit < settings->most_samples && began < end && !probe_is_stopped(probe); unit++) {
		work_unit(probe->table, settings->work_steps);
		int64_t now = monotonic_ns();

		probe_record(probe, (struct queued_stall){began - start, now - began, now});
		probe_settle(probe, now);
		began = now;
	}
}

static void work_warm_up(struct probe *probe)
{
	struct loop_settings *settings = &probe->settings;

	settings->most_samples = WARM_UP_UNITS;
	settings->duration_ns = WARM_UP_NS;
	work_loop(probe);
	settings->usual_ns = series_totals(&probe->series).min;
	settings->threshold_ns = settings->usual_ns + settings->usual_ns * STALL_PERCENT / 100;
}

const struct mode mode_work = {"work", false, work_warm_up, work_loop};
