// Benchmarks that move known traffic in the rig: 6,400 bytes read and 640 written in each iteration.
#include <benchmark/benchmark.h>

#include <memtraffic/benchmark.hpp>

#include "rig.hpp"

namespace {

void steady(benchmark::State& state) {
    rig::inject("dram", 0, 0, 64'000'000, 64'000'000);
    memtraffic::benchmark_region marker{state};
    for ([[maybe_unused]] auto iteration : state) rig::inject("dram", 1, state.thread_index(), 6400, 640);
}

void paused(benchmark::State& state) {
    memtraffic::benchmark_region marker{state};
    for ([[maybe_unused]] auto iteration : state) {
        marker.pause_timing();
        rig::inject("dram", 0, 0, 64'000'000, 64'000'000);
        marker.resume_timing();
        rig::inject("dram", 0, 1, 6400, 640);
    }
}

BENCHMARK(steady)->Iterations(10)->Threads(1)->Threads(4);
BENCHMARK(paused)->Iterations(10);

}  // namespace

BENCHMARK_MAIN();
