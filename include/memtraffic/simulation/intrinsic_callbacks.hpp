// What the macros in intrinsics/ call for the vector accesses that compilers do not report. intrinsics/prelude.h
// declares these functions for C and C++.
#pragma once

#include "observe.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

// A mask of 16 bytes or more is a vector with a sign bit per lane. A smaller one has a bit per lane.
MEMTRAFFIC_UNSEEN_INLINE bool lane_is_on(const void* mask, std::size_t mask_size, std::size_t lane,
                                         std::size_t lane_size) noexcept {
    const std::size_t bit = mask_size >= 16 ? (lane + 1) * lane_size * 8 - 1 : lane;
    return bit / 8 < mask_size && (static_cast<const unsigned char*>(mask)[bit / 8] >> bit % 8 & 1) != 0;
}

MEMTRAFFIC_CALLBACK("memtraffic_model_access", void, vector_access, int write, const volatile void* data,
                    std::size_t size) {
    if (write != 0) {
        observe_range<true>(address_of(data), size);
    } else {
        observe_range<false>(address_of(data), size);
    }
}

// The model stays paused for the store itself, which the compiler may report as an ordinary one.
MEMTRAFFIC_CALLBACK("memtraffic_model_stream_begin", void, stream_begin, const volatile void* data, std::size_t size) {
    observe_stream(address_of(data), size);
    pause_model();
}

MEMTRAFFIC_CALLBACK("memtraffic_model_stream_end", void, stream_end, void) { resume_model(); }

// `packed` lanes lie side by side in memory, as for an expanding load or a compressing store.
MEMTRAFFIC_CALLBACK("memtraffic_model_masked", void, masked_access, int write, const volatile void* data,
                    std::size_t lanes, std::size_t lane_size, int packed, const void* mask, std::size_t mask_size) {
    const auto* next = static_cast<const volatile char*>(data);
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        const bool on = lane_is_on(mask, mask_size, lane, lane_size);
        if (on) vector_access(write, next, lane_size);
        if (on || packed == 0) next += lane_size;
    }
}

MEMTRAFFIC_CALLBACK("memtraffic_model_indexed", void, indexed_access, int write, const volatile void* base,
                    std::size_t lanes, std::size_t lane_size, const void* indices, std::size_t index_size, int scale,
                    const void* mask, std::size_t mask_size) {
    using narrow = std::int32_t __attribute__((may_alias));
    using wide = std::int64_t __attribute__((may_alias));
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        if (!lane_is_on(mask, mask_size, lane, lane_size)) continue;
        const std::int64_t index = index_size == sizeof(narrow) ? static_cast<const narrow*>(indices)[lane]
                                                                : static_cast<const wide*>(indices)[lane];
        // In integers: the base is often null, with whole addresses as indices.
        const std::uintptr_t address =
            address_of(base) + static_cast<std::uintptr_t>(index) * static_cast<std::uintptr_t>(scale);
        vector_access(write, reinterpret_cast<const void*>(address), lane_size);  // NOLINT(performance-no-int-to-ptr)
    }
}

}  // namespace memtraffic::detail::simulation

#endif
