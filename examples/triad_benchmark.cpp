// STREAM's triad under Google Benchmark. It reads 24 bytes per element, since a store first reads its line, and
// writes 8.
#include <benchmark/benchmark.h>

#include <cstddef>
#include <memtraffic/benchmark.hpp>
#include <vector>

namespace {

void triad(benchmark::State& state) {
    const auto n = static_cast<std::size_t>(state.range(0));
    std::vector<double> first(n, 0.0);
    const std::vector<double> second(n, 1.0);
    const std::vector<double> third(n, 2.0);
    double* a = first.data();
    const double* b = second.data();
    const double* c = third.data();

    memtraffic::benchmark_region marker{state};
    for ([[maybe_unused]] auto iteration : state) {
        for (std::size_t i = 0; i < n; ++i) a[i] = b[i] + 3.0 * c[i];
        benchmark::DoNotOptimize(a);
        benchmark::ClobberMemory();
    }
}

// Each thread has arrays of its own, and an iteration is one thread's pass.
BENCHMARK(triad)->Arg(2'000'000)->Threads(1)->Threads(2)->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
