// GCC replaces each atomic operation with a call, which must perform it. All are sequentially consistent here, so the
// memory orders that follow the last declared argument are ignored.
#pragma once

#include "observe.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

// Returns what was there. The __sync form needs no libatomic, even for 16 bytes.
template <class Word>
#if defined(__x86_64__)
__attribute__((target("cx16")))
#endif
MEMTRAFFIC_UNSEEN_CALL Word
swap_if_equal(volatile Word* word, Word expected, Word desired) noexcept {
    return __sync_val_compare_and_swap(word, expected, desired);
}

template <class Word>
MEMTRAFFIC_UNSEEN_INLINE Word load_word(volatile Word* word) noexcept {
    if constexpr (sizeof(Word) <= sizeof(std::uint64_t)) {
        return __atomic_load_n(word, __ATOMIC_SEQ_CST);
    } else {
        return swap_if_equal<Word>(word, 0, 0);
    }
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Word` is a type.
#define MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, name, result)                                                 \
    MEMTRAFFIC_CALLBACK("__tsan_atomic" #bits "_" #name, Word, atomic##bits##_##name, volatile Word* word, \
                        Word value) {                                                                      \
        observe<true>(address_of(word), sizeof(Word));                                                     \
        for (Word old = load_word(word);;) {                                                               \
            const Word seen = swap_if_equal(word, old, static_cast<Word>(result));                         \
            if (seen == old) return old;                                                                   \
            old = seen;                                                                                    \
        }                                                                                                  \
    }

#define MEMTRAFFIC_ATOMIC_COMPARE(bits, Word, name)                                                        \
    MEMTRAFFIC_CALLBACK("__tsan_atomic" #bits "_" #name, bool, atomic##bits##_##name, volatile Word* word, \
                        Word* expected, Word desired) {                                                    \
        observe<true>(address_of(word), sizeof(Word));                                                     \
        const Word wanted = *expected;                                                                     \
        const Word seen = swap_if_equal(word, wanted, desired);                                            \
        if (seen != wanted) *expected = seen;                                                              \
        return seen == wanted;                                                                             \
    }

#define MEMTRAFFIC_ATOMICS(bits, Word)                                                                   \
    MEMTRAFFIC_CALLBACK("__tsan_atomic" #bits "_load", Word, atomic##bits##_load, volatile Word* word) { \
        observe<false>(address_of(word), sizeof(Word));                                                  \
        return load_word(word);                                                                          \
    }                                                                                                    \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, store, value)                                                   \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, exchange, value)                                                \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_add, (old + value))                                       \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_sub, (old - value))                                       \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_and, (old & value))                                       \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_or, (old | value))                                        \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_xor, (old ^ value))                                       \
    MEMTRAFFIC_ATOMIC_UPDATE(bits, Word, fetch_nand, ~(old & value))                                     \
    MEMTRAFFIC_ATOMIC_COMPARE(bits, Word, compare_exchange_strong)                                       \
    MEMTRAFFIC_ATOMIC_COMPARE(bits, Word, compare_exchange_weak)
// NOLINTEND(bugprone-macro-parentheses)

MEMTRAFFIC_ATOMICS(8, std::uint8_t)
MEMTRAFFIC_ATOMICS(16, std::uint16_t)
MEMTRAFFIC_ATOMICS(32, std::uint32_t)
MEMTRAFFIC_ATOMICS(64, std::uint64_t)
#if defined(__x86_64__) || defined(__aarch64__)
MEMTRAFFIC_ATOMICS(128, __uint128_t)
#endif

MEMTRAFFIC_CALLBACK("__tsan_atomic_thread_fence", void, thread_fence, void) { __sync_synchronize(); }
MEMTRAFFIC_CALLBACK("__tsan_atomic_signal_fence", void, signal_fence, void) {}

#undef MEMTRAFFIC_ATOMIC_UPDATE
#undef MEMTRAFFIC_ATOMIC_COMPARE
#undef MEMTRAFFIC_ATOMICS

}  // namespace memtraffic::detail::simulation

#endif
