/*
 * On the CPU that is named, prints the nanoseconds of a bare clock read, of qc_recorder_add, and of
 * qc_spikes_add with random values and with values that only rise.
 */
#include "base/random.h"
#include "measure/clock.h"
#include "quietcore.h"

#define REPEATS 50000000
#define VALUES 4096
#define SPIKES 100
#define ABOVE_ANY_VALUE 2000000

static double time_spikes(const int64_t *values, int64_t rise)
{
	qc_spikes *spikes = qc_spikes_new(SPIKES);
	int64_t began = qc_now_ns();

	for (int64_t i = 0; i < REPEATS; i++)
		qc_spikes_add(spikes, i, values[i % VALUES] + i * rise);
	int64_t ended = qc_now_ns();

	qc_spikes_free(spikes);
	return (double)(ended - began) / REPEATS;
}

int main(int argc, char **argv)
{
	static int64_t values[VALUES];
	uint64_t seed = 1;

	if (argc != 3)
		return 2;
	if (qc_thread_pin((int)strtol(argv[1], NULL, 10)) < 0)
		return 2;
	bool is_counter = !same_text(argv[2], "CLOCK_MONOTONIC");
	qc_recorder *recorder = qc_recorder_new("bench");

	for (size_t i = 0; i < VALUES; i++) /* from 1 us to 1 ms */
		values[i] =
			(int64_t)((1000 + random_below(&seed, 1000)) << random_below(&seed, 10));
	int64_t began = qc_now_ns();

	for (int i = 0; i < REPEATS; i++)
		clock_ticks(is_counter);
	int64_t between = qc_now_ns();

	for (size_t i = 0; i < REPEATS; i++)
		qc_recorder_add(recorder, values[i % VALUES]);
	printf("%f %f ", (double)(between - began) / REPEATS,
	       (double)(qc_now_ns() - between) / REPEATS);
	printf("%f %f\n", time_spikes(values, 0), time_spikes(values, ABOVE_ANY_VALUE));
	qc_recorder_free(recorder);
	return 0;
}
