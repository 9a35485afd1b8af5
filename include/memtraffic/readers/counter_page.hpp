// Reads a thread's own counter through the page that the kernel shares with it, with no system call.
#pragma once

#include <atomic>
#include <cstdint>

#include "../os/task.hpp"

namespace memtraffic::detail {

/// An event's count, and for how many nanoseconds it has been enabled and on a counter.
struct task_reading {
    std::uint64_t count = 0;
    std::uint64_t enabled = 0;
    std::uint64_t running = 0;
};

enum class page_state : std::uint8_t {
    unreadable,
    idle,     ///< Off its counter. The count and the running time are right; the enabled time is stale.
    untimed,  ///< On its counter. The count is right; both times date from when it went there.
    live,
};

/// The nanoseconds since the kernel wrote the page's times.
inline std::uint64_t page_age(const volatile os::counter_page& page, std::uint64_t capabilities,
                              std::uint64_t cycles) noexcept {
    if ((capabilities & os::counter_page::has_short_time) != 0) {
        const std::uint64_t base = page.time_cycles;
        cycles = base + ((cycles - base) & page.time_mask);
    }
    const unsigned shift = page.time_shift & 63U;
    const std::uint64_t multiplier = page.time_multiplier;
    const std::uint64_t remainder = cycles & ((std::uint64_t{1} << shift) - 1);
    return page.time_offset + (cycles >> shift) * multiplier + (remainder * multiplier >> shift);
}

/// Only for the thread that the event counts. `version` changes whenever the kernel rewrites the page.
template <class Instructions = os::counter_instructions>
page_state read_page(const volatile os::counter_page& page, task_reading& out, std::uint32_t& version) noexcept {
    for (;;) {
        version = page.lock;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const std::uint64_t capabilities = page.capabilities;
        const std::uint32_t index = page.index;
        if ((capabilities & os::counter_page::can_read) == 0 || index > Instructions::last_index ||
            (index == 0 && !Instructions::trusts_idle_page)) {
            return page_state::unreadable;
        }
        out = {page.offset, page.time_enabled, page.time_running};
        page_state found = page_state::idle;
        if (index != 0) {
            // The kernel starts a counter below zero, so that it overflows in time to be extended.
            const std::uint64_t sign = std::uint64_t{1} << ((page.width - 1U) & 63U);
            out.count += ((Instructions::counter(index - 1) & (2 * sign - 1)) ^ sign) - sign;
            found = page_state::untimed;
            if ((capabilities & os::counter_page::has_time) != 0) {
                const std::uint64_t age = page_age(page, capabilities, Instructions::cycles());
                out.enabled += age;
                out.running += age;
                found = page_state::live;
            }
        }
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (MEMTRAFFIC_LIKELY(page.lock == version)) return found;
    }
}

}  // namespace memtraffic::detail
