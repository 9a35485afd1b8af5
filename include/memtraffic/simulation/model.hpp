// The cache model as the library sees it. Only a program with the callbacks has a model behind these calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "attributes.hpp"
#include "geometry.hpp"

namespace memtraffic::detail::simulation {

/// Counts since the program started.
struct totals {
    std::uint64_t lines_read = 0;
    std::uint64_t lines_dirtied = 0;
    std::uint64_t lines_evicted = 0;
    std::uint64_t accesses = 0;  ///< Only each thread's first `counted_accesses` after a reading.
    std::uint64_t restarts = 0;  ///< Times that the geometry changed.
    std::uint64_t losses = 0;    ///< Accesses dropped for want of memory.
};

inline constexpr std::uint64_t counted_accesses = 256;

struct entry_points {
    totals (*read)(geometry, bool) noexcept;
    void (*flush)(const void*, std::size_t) noexcept;
};

#if MEMTRAFFIC_HAS_MODEL
/// Set before the program's constructors run, and so not before thread-local storage works.
inline const entry_points* entry MEMTRAFFIC_MODEL_STATE("memtraffic_model_entry") = nullptr;

MEMTRAFFIC_UNSEEN_INLINE const entry_points* running_model() noexcept {
    return __atomic_load_n(&entry, __ATOMIC_ACQUIRE);
}
#else
inline const entry_points* running_model() noexcept { return nullptr; }
#endif

/// The totals of all threads or of the calling one, in caches of this shape. A new shape empties every cache.
inline totals read_totals(geometry shape, bool all_threads) noexcept {
    const entry_points* model = running_model();
    return model != nullptr ? model->read(shape, all_threads) : totals{};
}

/// Takes a range out of every thread's cache. As on hardware, a thread that runs meanwhile may keep some of it.
inline void flush(const void* data, std::size_t size) noexcept {
    if (const entry_points* model = running_model(); model != nullptr && size != 0) model->flush(data, size);
}

}  // namespace memtraffic::detail::simulation
