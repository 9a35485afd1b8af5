// Markers and their results, on this machine's kernel.
#include <sys/mman.h>

#include <future>
#include <thread>

#include "sources.hpp"

namespace {

using namespace bench;

using small = tsc_channels<8>;
using large = tsc_channels<40>;  // As many as Xeon Max has, and more than fit inline.
constexpr auto automatic = mt::access_mode::automatic;
constexpr auto perf = mt::access_mode::perf;

template <class Source, mt::access_mode Access>
void region(benchmark::State& state) {
    empty_regions(state, open<Source>(with_access(Access)));
}
BENCHMARK(region<small, automatic>)->Name("region/16/automatic");
BENCHMARK(region<small, perf>)->Name("region/16/perf");
BENCHMARK(region<large, automatic>)->Name("region/80/automatic");
BENCHMARK(region<large, perf>)->Name("region/80/perf");

template <mt::access_mode Access>
void lap(benchmark::State& state) {
    laps(state, open<small>(with_access(Access)));
}
BENCHMARK(lap<automatic>)->Name("lap/16/automatic");
BENCHMARK(lap<perf>)->Name("lap/16/perf");

template <bool Grouped>
void bare(benchmark::State& state) {
    bare_reads<Grouped> meter;
    for (int i = 0; i < 16; ++i) meter.add_channel("msr", i % 2, 0, 0);
    time_and_count(state, [&] { benchmark::DoNotOptimize(meter.measure([] {})); });
}
BENCHMARK(bare<true>)->Name("grouped_reads/16");
BENCHMARK(bare<false>)->Name("read_per_counter/16");

template <class Source>
void opening(benchmark::State& state) {
    time(state, [] { open<Source>(with_access(perf)); });
}
BENCHMARK(opening<small>)->Name("open/16");
BENCHMARK(opening<large>)->Name("open/80");

void pause_and_resume(benchmark::State& state) {
    mt::region marker{open<small>({})};
    time_and_count(state, [&] { marker.pause(), marker.resume(); });
}
BENCHMARK(pause_and_resume)->Name("pause_and_resume/16");

void measure(benchmark::State& state) {
    mt::configure({});
    time_and_count(state, [] { benchmark::DoNotOptimize(mt::measure<small>([] {}).seconds()); });
}
BENCHMARK(measure)->Name("measure/16");

void unavailable(benchmark::State& state) {
    mt::options options;
    options.source = "none";
    const mt::counter_set<> counters{options};
    mt::traffic t;
    time_and_count(state, [&] { const mt::region marker{counters, t}; });
}
BENCHMARK(unavailable)->Name("region/unavailable");

/// Software events at thread scope, whose pages the library maps as it would a core's.
template <int Events>
struct mapped_events {
    static void select(mt::detail::selection& out) {
        out.begin("mapped");
        mt::detail::plan proposed;
        proposed.scope = mt::scope::thread;
        proposed.create = &mt::detail::create_reader<mt::detail::thread_reader>;
        proposed.add_channel(mt::tier::dram, -1, "thread");
        for (std::uint64_t i = 0; i < Events; ++i) {
            proposed.add_block("software").rotates = true;
            proposed.owners.push_back({PERF_TYPE_SOFTWARE, true});
            proposed.add_term(0, i, proposed.add_counter({{PERF_COUNT_SW_TASK_CLOCK + i, 0, 0}}), 1);
        }
        out.offer(std::move(proposed));
    }
};

/// Replaces this process's perf pages with ones that say that `rdpmc` works. It then does, but only in `step_through`.
void offer_rdpmc() {
    using page = mt::detail::os::counter_page;
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
        if (line.find("[perf_event]") == std::string::npos) continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        void* address = reinterpret_cast<void*>(std::stoul(line, nullptr, 16));
        require(mmap(address, sizeof(page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
                    address,
                "cannot replace a page");
        page& offered = *new (address) page{};
        offered.capabilities = page::can_read | page::has_time;
        offered.index = offered.time_multiplier = 1;
        offered.width = 48;
    }
}

template <int Events>
void rdpmc(benchmark::State& state) {
    const auto counters = open<mapped_events<Events>>({});
    offer_rdpmc();
    time(state, [] {});
    mt::traffic t;
    count_steps(state, [&] { const mt::region marker{counters, t}; });
    require(t.bytes_read().has_value(), t.why());
    state.counters["floor"] =
        static_cast<double>(steps_of([] {
                                for (int pass = 0; pass < 2; ++pass) {
                                    for (int i = 0; i < Events; ++i)
                                        benchmark::DoNotOptimize(mt::detail::os::counter_instructions::counter(0));
                                    benchmark::DoNotOptimize(mt::detail::os::now());
                                }
                            }).instructions);
}
BENCHMARK(rdpmc<1>)->Name("rdpmc/1")->Iterations(1);
BENCHMARK(rdpmc<2>)->Name("rdpmc/2")->Iterations(1);

/// One software event. Its threads start either before or after the counters open.
void process_scope(benchmark::State& state, bool counters_first) {
    mt::options options;
    options.custom = "read=software/config=1/*1";
    options.scope = mt::scope::process;
    std::optional<mt::counter_set<mt::custom>> counters;
    if (counters_first) counters = open<mt::custom>(options);
    std::promise<void> done;
    const std::shared_future<void> finished = done.get_future();
    std::vector<std::thread> threads;
    for (int i = 1; i < state.range(0); ++i) threads.emplace_back([finished] { finished.wait(); });
    if (!counters_first) counters = open<mt::custom>(options);
    empty_regions(state, *counters);
    done.set_value();
    for (std::thread& each : threads) each.join();
}
BENCHMARK_CAPTURE(process_scope, counters_first, true)->Arg(1)->Arg(32)->Arg(128);
BENCHMARK_CAPTURE(process_scope, threads_first, false)->Arg(32)->Arg(128);

template <class Source>
void add_result_benchmarks(const std::string& size) {
    const auto add = [&](const std::string& name, auto use) {
        benchmark::RegisterBenchmark(("result/" + name + '/' + size).c_str(), [use](benchmark::State& state) {
            const mt::traffic t = mt::measure(open<Source>(with_access(perf)), [] {});
            time(state, [&] { benchmark::DoNotOptimize(use(t)); });
        });
    };
    add("bytes_total", [](const mt::traffic& t) { return t.bytes_total(); });
    add("quality", [](const mt::traffic& t) { return t.quality(); });
    add("why", [](const mt::traffic& t) { return t.why(); });
    add("channels", [](const mt::traffic& t) { return t.channels(); });
    add("only_socket", [](const mt::traffic& t) { return t.only_socket(1); });
    add("sum", [](const mt::traffic& t) { return t + t; });
    add("to_string", [](const mt::traffic& t) { return to_string(t); });
}

[[maybe_unused]] const bool added = (add_result_benchmarks<small>("16"), add_result_benchmarks<large>("80"), true);

}  // namespace
