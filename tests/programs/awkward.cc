// Benchmarks for which Google Benchmark writes something unusual.
#include <benchmark/benchmark.h>
#include <cmath>

static void tiny(benchmark::State &state)
{
	for (auto _ : state)
		state.SetIterationTime(0.25e-9);
	state.counters["threads"] = 1; // a second key of that name
	state.counters["undefined"] = NAN;
	state.counters["endless"] = -INFINITY;
	state.SetComplexityN(state.range(0));
}
BENCHMARK(tiny)->Name("NaN")->Arg(1)->Arg(2)->UseManualTime()->Iterations(4)->Complexity();
BENCHMARK(tiny)->Arg(3)->UseManualTime()->Iterations(4)->Unit(benchmark::kMillisecond);
BENCHMARK(tiny)->Name("summed")->Arg(4)->Iterations(4)->ReportAggregatesOnly();

static void broken(benchmark::State &state)
{
	state.SkipWithError("no device");
}
BENCHMARK(broken);

BENCHMARK_MAIN();
