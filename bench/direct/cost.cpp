// The instructions of an empty region on mapped registers, beside those of its loads and clock reads alone. For the
// rig with RIG_ICOUNT=1, where a nanosecond is an instruction.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memtraffic/memtraffic.hpp>
#include <vector>

namespace mt = memtraffic;

namespace {

long now() {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// The fewest of many tries, since interrupts add to some.
template <class Work>
[[gnu::noinline]] long instructions(Work work) {
    constexpr long calls = 200;
    long fewest = 1L << 60;
    for (int attempt = 0; attempt < 50; ++attempt) {
        const long start = now();
        for (long i = 0; i < calls; ++i) work();
        fewest = std::min(fewest, (now() - start) / calls);
    }
    return fewest;
}

/// Two clock reads, and two passes over a list of registers. An instruction is the same whatever it loads from.
long bare(std::size_t loads) {
    static volatile std::uint64_t hardware = 0;
    const std::vector<volatile std::uint64_t*> registers(loads, &hardware);
    std::vector<std::uint64_t> values(loads + 1);
    return instructions([&] {
        for (int pass = 0; pass < 2; ++pass) {
            std::uint64_t* value = values.data();
            for (const volatile std::uint64_t* each : registers) *value++ = *each;
            *value = static_cast<std::uint64_t>(now());
        }
    });
}

}  // namespace

int main() {
    if (std::getenv("RIG_MACHINE") == nullptr) return std::fputs("run this in the rig\n", stderr), 1;
    mt::options options;
    options.access = mt::access_mode::direct;
    const mt::counter_set<mt::first_of<mt::imc, mt::mchbar>> counters{options};
    mt::traffic t = mt::measure(counters, [] {
        std::FILE* device = std::fopen("/dev/traffic", "w");
        if (device != nullptr) std::fputs("dram 0 0 64 64", device), std::fclose(device);
    });
    if (!t.bytes_total()) return std::fprintf(stderr, "%s\n", t.why().c_str()), 1;

    const std::size_t counter_loads = 2 * t.channels().size();
    // A server's snapshot also loads each counter's control and each channel's box control.
    const std::size_t all_loads = t.source() == "imc" ? 5 * t.channels().size() : counter_loads;
    const long region = instructions([&] { const mt::region marker{counters, t}; });
    std::printf("region %ld; over its %zu loads a snapshot and clock reads %+ld; over the %zu counters' alone %+ld\n",
                region, all_loads, region - bare(all_loads), counter_loads, region - bare(counter_loads));
}
