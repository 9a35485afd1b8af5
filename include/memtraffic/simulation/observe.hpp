// The path from one load or store to the calling thread's cache, fastest case first.
#pragma once

#include "threads.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

MEMTRAFFIC_UNSEEN_INLINE std::uintptr_t address_of(const volatile void* pointer) noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

template <bool Write>
MEMTRAFFIC_UNSEEN_CALL void observe_any(std::uintptr_t address, std::uintptr_t size) noexcept {
    for (std::uintptr_t line = address >> line_bits; line <= (address + size - 1) >> line_bits; ++line) {
        thread_model* model = admit_access();
        if (model == nullptr) return;
        if (model->touch<Write>(line)) continue;
        const unobserved pause;
        if (!model->place(line) || !model->touch<Write>(line)) note_loss();
    }
}

template <bool Write>
MEMTRAFFIC_UNSEEN_CALL void observe_unfiltered(std::uintptr_t address, std::uintptr_t size,
                                               line_filter* gate) noexcept {
    if (__builtin_expect(!gate->open || pauses != 0, 0)) return observe_any<Write>(address, size);
    auto* model = static_cast<thread_model*>(gate);
    const std::uintptr_t last = address + size - 1;
    // A vector that straddles two lines usually starts in the one that the previous vector ended in.
    if (__builtin_expect((address ^ last) >= line_bytes, 0) && !model->covers<Write>(address, 1)) {
        return observe_any<Write>(address, size);
    }
    if (Write && model->covers<false>(last, 1)) return model->make_dirty(last >> line_bits);
    if (!model->touch<Write>(last >> line_bits)) observe_any<Write>(address, size);
}

// An access of 1 to 64 bytes.
template <bool Write>
MEMTRAFFIC_UNSEEN_INLINE void observe(std::uintptr_t address, std::uintptr_t size) noexcept {
    line_filter* gate = __atomic_load_n(&local.gate, __ATOMIC_RELAXED);
    if (__builtin_expect(!gate->covers<Write>(address, size), 0)) observe_unfiltered<Write>(address, size, gate);
}

// How much of `size` bytes lies in the line of `address`.
MEMTRAFFIC_UNSEEN_INLINE std::uintptr_t part_in_line(std::uintptr_t address, std::uintptr_t size) noexcept {
    const std::uintptr_t room = line_bytes - address % line_bytes;
    return size < room ? size : room;
}

template <bool Write>
MEMTRAFFIC_UNSEEN_CALL void observe_lines(std::uintptr_t address, std::uintptr_t size) noexcept {
    if (pauses != 0) return;
    while (size != 0) {
        const std::uintptr_t part = part_in_line(address, size);
        observe<Write>(address, part);
        address += part;
        size -= part;
    }
}

// An access of any size.
template <bool Write>
MEMTRAFFIC_UNSEEN_INLINE void observe_range(std::uintptr_t address, std::uintptr_t size) noexcept {
    if (__builtin_expect(size - 1 < line_bytes, 1)) return observe<Write>(address, size);
    observe_lines<Write>(address, size);
}

// Reads `first` while it reads or writes `second`, a line at a time, as a copy or a comparison does.
template <bool WriteSecond>
MEMTRAFFIC_UNSEEN_INLINE void observe_pair(std::uintptr_t first, std::uintptr_t second, std::uintptr_t size) noexcept {
    if (pauses != 0) return;
    for (std::uintptr_t done = 0; done < size;) {
        const std::uintptr_t part = part_in_line(second + done, part_in_line(first + done, size - done));
        observe<false>(first + done, part);
        observe<WriteSecond>(second + done, part);
        done += part;
    }
}

MEMTRAFFIC_UNSEEN_INLINE void observe_stream(std::uintptr_t address, std::uintptr_t size) noexcept {
    while (size != 0) {
        thread_model* model = admit_access();
        if (model == nullptr) return;
        const std::uintptr_t part = part_in_line(address, size);
        model->stream(address >> line_bits, part);
        address += part;
        size -= part;
    }
}

}  // namespace memtraffic::detail::simulation

#endif
