/* spin: a busy loop that reads the clock. Any gap is time that the CPU spent on something else. */
#include "measure/probe.h"

#define WARM_UP_NS (10 * NS_PER_MS)
#define CHECK_EVERY_NS NS_PER_MS
#define LEAST_THRESHOLD_NS 250
#define THRESHOLD_IN_PASSES 8
/* Recording a stall is not itself a stall, unless it takes this many thresholds. */
#define RECORDING_ALLOWANCE 8

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE int64_t to_ns(const struct probe *probe, int64_t ticks)
{
	return (int64_t)((double)ticks * probe->settings.clock.ns_per_tick + 0.5);
}

ALWAYS_INLINE int64_t to_ticks(const struct probe *probe, int64_t ns)
{
	return (int64_t)((double)ns / probe->settings.clock.ns_per_tick);
}

/* The counter drifts against the tracepoints' clock, so each moment is converted afresh. */
ALWAYS_INLINE int64_t trace_time(const struct probe *probe, bool is_counter, int64_t ticks)
{
	if (!probe->settings.explain || !is_counter)
		return ticks;
	struct instant now = clock_instant(true, 2);

	return now.ns - to_ns(probe, now.ticks - ticks);
}

/* is_counter is a constant in each copy, so the hot loop is a read and three compares. */
ALWAYS_INLINE void spin(struct probe *probe, bool is_counter)
{
	const int64_t threshold = to_ticks(probe, probe->settings.threshold_ns);
	const int64_t start = clock_ticks(is_counter);
	const int64_t end = start + to_ticks(probe, probe->settings.duration_ns);
	int64_t now = start, quick = 0, shortest = threshold;

	while (now < end && !probe_is_stopped(probe)) {
		int64_t check = MIN(now + to_ticks(probe, CHECK_EVERY_NS), end);
		int64_t gap;

		do {
			int64_t previous = now;

			now = clock_ticks(is_counter);
			gap = now - previous;
			shortest = MIN(shortest, gap);
			quick++;
		} while (gap <= threshold && now < check);
		int64_t traced = trace_time(probe, is_counter, now);

		if (gap > threshold) {
			quick--;
			probe_record(probe, (struct queued_stall){to_ns(probe, now - gap - start),
								  to_ns(probe, gap), traced});
		}
		probe_settle(probe, traced);
		probe->series.quick_count = quick;
		probe->series.quick_min_ns = MAX(to_ns(probe, shortest), 1);
		probe->series.quick_max_ns = probe->settings.threshold_ns;
		feed_quick_passes(&probe->feed, &probe->series);
		int64_t resumed = clock_ticks(is_counter);

		if (resumed - now <= RECORDING_ALLOWANCE * threshold)
			now = resumed;
	}
}

static void spin_loop(struct probe *probe)
{
	if (probe->settings.clock.is_counter)
		spin(probe, true);
	else
		spin(probe, false);
}

static void spin_warm_up(struct probe *probe)
{
	struct loop_settings *settings = &probe->settings;
	int64_t fastest = INT64_MAX;
	const int passes = 100;

	for (int batch = 0; batch < 20; batch++) {
		int64_t began = monotonic_ns();

		for (int pass = 0; pass < passes; pass++)
			clock_ticks(settings->clock.is_counter);
		int64_t took = monotonic_ns() - began;

		fastest = MIN(fastest, took);
	}
	int64_t resolution = MAX(fastest / passes, to_ns(probe, 1));

	settings->duration_ns = WARM_UP_NS;
	settings->threshold_ns = 0; /* so that the recording code runs too */
	spin_loop(probe);
	settings->threshold_ns = MAX(LEAST_THRESHOLD_NS, THRESHOLD_IN_PASSES * resolution);
}

const struct mode mode_spin = {"spin", false, spin_warm_up, spin_loop};
