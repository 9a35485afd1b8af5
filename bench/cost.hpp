// Times a piece of work, and counts its instructions and system calls exactly.
#pragma once

#include <benchmark/benchmark.h>
#include <ucontext.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>

#include "require.hpp"

namespace bench {

struct steps {
    long instructions = 0;
    long system_calls = 0;
};

inline volatile steps stepped;

inline void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* next = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
    // Stands in for rdpmc, which faults on a machine without counters.
    if (next[0] == 0x0f && next[1] == 0x33) {
        stepped.instructions = registers[REG_RAX] = stepped.instructions + 1;
        registers[REG_RDX] = 0;
        registers[REG_RIP] += 2;
    }
    const long is_system_call = next[0] == 0x0f && next[1] == 0x05 ? 1 : 0;
    // The syscall instruction itself raises no trap.
    stepped.instructions = stepped.instructions + 1 + is_system_call;
    stepped.system_calls = stepped.system_calls + is_system_call;
}

/// Steps past the red zone, which `pushfq` would overwrite.
inline void toggle_trap_flag() {
    __asm__ __volatile__("lea -128(%%rsp), %%rsp; pushfq; xorq $0x100, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                         :
                         :
                         : "memory", "cc");
}

/// Single-steps through `work`, which needs no counters. The fewest of several tries, as the clock sometimes retries.
template <class Work>
[[gnu::noinline]] steps step_through(Work& work) {
    struct sigaction action {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    steps fewest{1L << 60, 1L << 60};
    for (int i = 0; i < 5; ++i) {
        stepped.instructions = stepped.system_calls = 0;
        toggle_trap_flag();
        work();
        toggle_trap_flag();
        fewest = {std::min(fewest.instructions, +stepped.instructions),
                  std::min(fewest.system_calls, +stepped.system_calls)};
    }
    return fewest;
}

template <class Work>
void time(benchmark::State& state, Work work) {
    for ([[maybe_unused]] auto iteration : state) work();
}

/// In the rig a tick is an instruction, the kernel's included, and the median leaves interrupts out.
template <class Work>
[[gnu::noinline]] double median_ticks(Work& work) {
    std::array<std::uint64_t, 21> ticks{};
    for (std::uint64_t& each : ticks) {
        const std::uint64_t start = __rdtsc();
        work();
        each = __rdtsc() - start;
    }
    std::sort(ticks.begin(), ticks.end());
    return static_cast<double>(ticks[ticks.size() / 2]);
}

template <class Work>
steps steps_of(Work work) {
    auto nothing = [] {};
    const steps taken = step_through(work);
    return {taken.instructions - step_through(nothing).instructions, taken.system_calls};
}

/// Adds the counters `user_instructions` and `system_calls`, for one call.
template <class Work>
void count_steps(benchmark::State& state, Work work) {
    const steps taken = steps_of(work);
    state.counters["user_instructions"] = static_cast<double>(taken.instructions);
    state.counters["system_calls"] = static_cast<double>(taken.system_calls);
}

/// Stepping is slow, so only a run with COUNT_STEPS in its environment does it. In the rig, it adds `instructions`.
template <class Work>
void time_and_count(benchmark::State& state, Work work) {
    work();
    time(state, work);
    if (std::getenv("COUNT_STEPS") != nullptr) count_steps(state, work);
    auto nothing = [] {};
    if (std::getenv("RIG_MACHINE") != nullptr)
        state.counters["instructions"] = median_ticks(work) - median_ticks(nothing);
}

}  // namespace bench
