// Extends narrow hardware counters to 64 bits, without a lock, and knows when a wrap could have gone unseen.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "../detail/plan.hpp"
#include "../os/os.hpp"

namespace memtraffic::detail {

constexpr std::uint64_t all_ones(unsigned bits) noexcept { return ~std::uint64_t{0} >> (64U - bits); }

/// Counters of one width that are read together. A `Load` is `std::uint64_t(std::uint64_t* raw)`: it fills in their
/// registers' values and returns 0, or returns `faulty(...)`.
template <std::size_t Capacity>
class wrap_guard {
public:
    /// Counts start from the values in `raw`. `peak` is the most that a counter can advance in a second.
    MEMTRAFFIC_COLD void start(const std::uint64_t* raw, std::size_t size, unsigned bits, std::uint64_t peak) noexcept {
        size_ = size;
        mask_ = all_ones(bits);
        wrap_time_ = bits < 64 ? mask_ / (peak / 1000) * 1'000'000 : 0;
        for (std::size_t i = 0; i < size; ++i) origins_[i] = raw[i];
        fresh_until_ = os::now() + wrap_time_;
    }

    /// Fills in a block's words.
    template <class Load>
    void read(std::uint64_t* words, Load load) noexcept {
        words[enabled_word] = words[running_word] = 0;
        const std::uint64_t deadline = fresh_until_.load(std::memory_order_acquire);
        std::uint64_t known[Capacity];
        words[status_word] = extend(words + value_words, known, load);
        if (wrap_time_ != 0 && MEMTRAFFIC_UNLIKELY(os::now() > deadline - wrap_time_ / 2)) {
            words[status_word] = sample(words + value_words, load);
        }
    }

    /// Must run more often than a counter can wrap; a longer gap starts a new epoch. Returns a status word.
    template <class Load>
    MEMTRAFFIC_COLD std::uint64_t sample(std::uint64_t* counts, Load load) noexcept {
        for (;;) {
            std::uint64_t deadline = fresh_until_.load();
            const std::uint64_t before = os::now();
            std::uint64_t known[Capacity];
            std::uint64_t status = extend(counts, known, load);
            if ((status & 0xffU) != 0 || wrap_time_ == 0) return status;
            if (os::now() > deadline) status = healthy(++epoch_, fault::wrapped);
            // If another thread got in between, its sample may be the older one, so take a new one.
            bool alone = true;
            for (std::size_t i = 0; alone && i < size_; ++i)
                alone = counts_[i].compare_exchange_strong(known[i], counts[i]);
            if (alone && fresh_until_.compare_exchange_strong(deadline, before + wrap_time_)) return status;
        }
    }

private:
    // The known counts are taken before the registers, so that they are never the newer of the two.
    template <class Load>
    std::uint64_t extend(std::uint64_t* counts, std::uint64_t* known, Load load) const noexcept {
        const std::size_t size = size_;
        const std::uint64_t status = healthy(epoch_.load(std::memory_order_acquire), fault::wrapped);
        for (std::size_t i = 0; i < size; ++i) known[i] = counts_[i].load(std::memory_order_acquire);
        const std::uint64_t failure = load(counts);
        for (std::size_t i = 0; i < size; ++i) {
            counts[i] = MEMTRAFFIC_LIKELY(failure == 0) ? known[i] + ((counts[i] - origins_[i] - known[i]) & mask_) : 0;
        }
        return failure == 0 ? status : failure;
    }

    std::size_t size_ = 0;
    std::uint64_t mask_ = 0;
    std::uint64_t wrap_time_ = 0;  ///< Nanoseconds; 0 if the counters never wrap.
    std::atomic<std::uint64_t> fresh_until_{0};
    std::atomic<std::uint64_t> epoch_{0};
    std::uint64_t origins_[Capacity] = {};
    std::atomic<std::uint64_t> counts_[Capacity] = {};
};

}  // namespace memtraffic::detail
