/* The cheapest clock that runs at a steady rate. */
#pragma once

#include "base/units.h"

struct clock {
	const char *name; /* "tsc", "cntvct" or "CLOCK_MONOTONIC" */
	bool is_counter;
	double ns_per_tick;
};

struct clock clock_choose(bool counter_allowed);

static inline int64_t counter_read(void)
{
#if defined(__x86_64__)
	return (int64_t)__builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	int64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#else
	return monotonic_ns();
#endif
}

static inline int64_t clock_ticks(bool is_counter)
{
	return is_counter ? counter_read() : monotonic_ns();
}

/* One moment on both clocks. */
struct instant {
	int64_t ticks, ns;
};

/* The tightest of several tries, as an interrupt may fall between the two reads. */
static inline struct instant clock_instant(bool is_counter, int tries)
{
	struct instant best = {0};

	for (int64_t tightest = INT64_MAX; tries > 0; tries--) {
		int64_t before = clock_ticks(is_counter);
		int64_t ns = monotonic_ns();
		int64_t width = clock_ticks(is_counter) - before;

		if (width < tightest) {
			tightest = width;
			best = (struct instant){before + width / 2, ns};
		}
	}
	return best;
}
