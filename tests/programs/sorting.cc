// Two benchmarks for Google Benchmark. -DWORK=N makes only the second N times slower.
#include <algorithm>
#include <benchmark/benchmark.h>
#include <random>
#include <vector>

#ifndef WORK
#define WORK 1
#endif

static void sort_numbers(benchmark::State &state)
{
	std::vector<unsigned> numbers(1000);

	std::generate(numbers.begin(), numbers.end(), std::minstd_rand());
	for (auto _ : state) {
		std::vector<unsigned> copy = numbers;

		std::sort(copy.begin(), copy.end());
		benchmark::DoNotOptimize(copy.data());
		benchmark::ClobberMemory();
	}
}
BENCHMARK(sort_numbers);

static void hash_numbers(benchmark::State &state)
{
	unsigned long hash = 1;

	for (auto _ : state) {
		for (unsigned long i = 0; i < 10000 * WORK; i++) {
			hash = (hash ^ i) * 1099511628211;
			benchmark::DoNotOptimize(hash);
		}
	}
}
BENCHMARK(hash_numbers);

BENCHMARK_MAIN();
