#include "measure/clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define CALIBRATION_NS (20 * NS_PER_MS)
#define CALIBRATION_TRIES 100

static const char *steady_counter(void)
{
#if defined(__x86_64__)
	unsigned eax, ebx, ecx, edx;
	const unsigned invariant_tsc = 1U << 8;

	if (!__get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx))
		return NULL;
	return (edx & invariant_tsc) ? "tsc" : NULL;
#elif defined(__aarch64__)
	return "cntvct";
#else
	return NULL;
#endif
}

struct clock clock_choose(bool counter_allowed)
{
	const struct clock monotonic = {.name = "CLOCK_MONOTONIC", .ns_per_tick = 1};
	const char *counter = counter_allowed ? steady_counter() : NULL;

	if (!counter)
		return monotonic;
	struct instant first = clock_instant(true, CALIBRATION_TRIES);

	while (monotonic_ns() - first.ns < CALIBRATION_NS)
		pause_ns(CALIBRATION_NS);
	struct instant last = clock_instant(true, CALIBRATION_TRIES);

	if (last.ticks <= first.ticks)
		return monotonic;
	double ns_per_tick = (double)(last.ns - first.ns) / (double)(last.ticks - first.ticks);

	return (struct clock){.name = counter, .is_counter = true, .ns_per_tick = ns_per_tick};
}
