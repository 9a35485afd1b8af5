// Named regions, in every language, and their reports.
#include <malloc.h>
#include <memtraffic/memtraffic.h>

#include <filesystem>
#include <memtraffic/benchmark.hpp>
#include <random>

#include "sources.hpp"

extern "C" void fortran_region();

namespace {

using namespace bench;

/// Leaves markers without a source, so that only the library's own work is timed.
void without_source(const benchmark::State& /*state*/) {
    mt::options options;
    options.source = "none";
    mt::configure(options);
    mt::report_at_exit("none");
}

template <class Work>
benchmark::internal::Benchmark* add(const char* name, Work work) {
    return benchmark::RegisterBenchmark(name, [work](benchmark::State& state) { time_and_count(state, work); })
        ->Setup(without_source);
}

void simple() { MEMTRAFFIC_REGION("simple"); }

[[maybe_unused]] const auto added = {
    add("two_clock_reads",
        [] {
            const std::uint64_t start = mt::detail::os::now();
            benchmark::DoNotOptimize(mt::detail::os::now() - start);
        }),
    add("named/simple", [] { simple(); }),
    add("named/skipped", [] { MEMTRAFFIC_REGION_EVERY("sampled", 1'000'000); }),
    add("named/with_work",
        [] {
            MEMTRAFFIC_REGION("with work");
            MEMTRAFFIC_WORK(2);
        }),
    add("named/begin_and_end", [] { mt::begin_region("by name"), mt::end_region("by name"); }),
    add("named/c", [] { memtraffic_begin("c"), memtraffic_end("c"); }),
    add("named/fortran", [] { fortran_region(); }),
    add("named/16", [] { mt::begin_region<tsc_channels<8>>("16"), mt::end_region<tsc_channels<8>>("16"); }),
    add("named/80", [] { mt::begin_region<tsc_channels<40>>("80"), mt::end_region<tsc_channels<40>>("80"); }),
};

/// Each thread has a CPU of its own, whatever the process was confined to.
void threads(benchmark::State& state) {
    cpu_set_t before;
    cpu_set_t own{};
    sched_getaffinity(0, sizeof before, &before);
    CPU_SET(static_cast<std::size_t>(state.thread_index()), &own);
    require(sched_setaffinity(0, sizeof own, &own) == 0, "this needs CPUs 0 and 1");
    time(state, [] { MEMTRAFFIC_REGION("shared"); });
    sched_setaffinity(0, sizeof before, &before);
}
BENCHMARK(threads)->Name("named")->Threads(2)->Setup(without_source);

/// In random order, so that neither the caches nor the branch predictor know what comes next.
void distinct(benchmark::State& state) {
    std::vector<std::string> names = kernel_names(state);
    MEMTRAFFIC_REGION("distinct");
    for (const std::string& name : names) {
        MEMTRAFFIC_REGION(name);
    }
    std::shuffle(names.begin(), names.end(), std::mt19937{7});
    std::size_t next = 0;
    time(state, [&] {
        MEMTRAFFIC_REGION(names[next]);
        if (++next == names.size()) next = 0;
    });
}
BENCHMARK(distinct)->Name("named/distinct")->Arg(10)->Arg(10'000)->Setup(without_source);

void nest(const std::string* name, const std::string* end) {  // NOLINT(misc-no-recursion)
    MEMTRAFFIC_REGION(*name);
    if (++name != end) nest(name, end);
}
void nested(benchmark::State& state) {
    const std::vector<std::string> names = kernel_names(state);
    time(state, [&] { nest(names.data(), names.data() + names.size()); });
}
BENCHMARK(nested)->Name("named/nested")->Arg(2)->Arg(50)->Setup(without_source);

void many_calls(benchmark::State& state) {
    const auto heap = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
    simple();
    const double before = heap();
    time(state, simple);
    state.counters["heap_growth"] = heap() - before;
}
BENCHMARK(many_calls)->Name("named/long_run")->Iterations(10'000'000)->Repetitions(1)->Setup(without_source);

/// Ten regions to a parent, each with 16 channels and an entry in the timeline.
mt::profile profile_of(std::size_t regions) {
    const mt::traffic t = mt::measure(open<tsc_channels<8>>(with_access(mt::access_mode::perf)), [] {});
    mt::profile made;
    for (std::size_t i = 0; i < regions; ++i) {
        mt::named_region& added_region = made.regions.emplace_back();
        added_region.name = "kernel " + std::to_string(i);
        if (i % 10 != 0) added_region.parent = i - i % 10, added_region.depth = 1;
        added_region.calls = added_region.windows = 1;
        added_region.inclusive = t;
        made.timeline.push_back({i, 0, 1000 * i, 900, t.bytes_read(), t.bytes_written(), t.bytes_total()});
    }
    return made;
}

void report(benchmark::State& state, const char* ending) {
    const mt::profile data = profile_of(static_cast<std::size_t>(state.range(0)));
    const std::string path =
        std::filesystem::temp_directory_path() / ("memtraffic-bench-" + std::to_string(getpid()) + '.' + ending);
    time(state, [&] { require(mt::report(data, path), "the report failed"); });
    std::filesystem::remove(path);
}
void report_sizes(benchmark::internal::Benchmark* each) { each->Arg(100)->Arg(10'000); }
BENCHMARK_CAPTURE(report, txt, "txt")->Apply(report_sizes);
BENCHMARK_CAPTURE(report, json, "json")->Apply(report_sizes);
BENCHMARK_CAPTURE(report, csv, "csv")->Apply(report_sizes);
BENCHMARK_CAPTURE(report, html, "html")->Apply(report_sizes);
BENCHMARK_CAPTURE(report, trace, "trace.json")->Apply(report_sizes);

/// The tree only grows, so each size needs a process of its own.
template <class Work>
void among_regions(benchmark::State& state, Work work) {
    for (const std::string& name : kernel_names(state)) {
        mt::begin_region<tsc_channels<8>>(name), mt::end_region<tsc_channels<8>>(name);
    }
    time(state, work);
}
void copy_profile(benchmark::State& state) {
    among_regions(state, [] { benchmark::DoNotOptimize(mt::read_profile()); });
}
void c_lookup(benchmark::State& state) {
    memtraffic_result result;
    among_regions(state, [&] { require(memtraffic_get("kernel 7", &result) != 0, "the region was not found"); });
}
BENCHMARK(c_lookup)->Name("memtraffic_get")->Apply(report_sizes)->Setup(without_source);
BENCHMARK(copy_profile)->Apply(report_sizes)->Setup(without_source);

/// What `benchmark_region` adds to one run of a benchmark. It adds nothing to an iteration.
void benchmark_region(benchmark::State& state) {
    const auto counters = open<tsc_channels<8>>({});
    time(state, [&] { const mt::benchmark_region marker{counters, state}; });
    state.counters.clear();
}
BENCHMARK(benchmark_region)->Name("benchmark_region/16");

}  // namespace
