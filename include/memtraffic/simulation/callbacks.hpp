// Every function that instrumented code calls. GCC's -fsanitize=thread and Clang's -fsanitize=kernel-address put a
// call before each load and store; no sanitizer's runtime is linked, and the calls come here instead.
#pragma once

// The build links src/simulate.cpp, whose copy is optimised whatever this file's flags are.
#if !defined(MEMTRAFFIC_SIMULATE_LINKED)

#include "atomic_callbacks.hpp"
#include "intrinsic_callbacks.hpp"
#include "observe.hpp"
#include "string_callbacks.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

#define MEMTRAFFIC_ACCESS_CALLBACK(symbol, name, write, size) \
    MEMTRAFFIC_CALLBACK(symbol, void, name, std::uintptr_t address) { observe<write>(address, size); }
#define MEMTRAFFIC_ACCESS_CALLBACKS(size)                                                     \
    MEMTRAFFIC_ACCESS_CALLBACK("__tsan_read" #size, gcc_read##size, false, size)              \
    MEMTRAFFIC_ACCESS_CALLBACK("__tsan_write" #size, gcc_write##size, true, size)             \
    MEMTRAFFIC_ACCESS_CALLBACK("__asan_load" #size "_noabort", clang_read##size, false, size) \
    MEMTRAFFIC_ACCESS_CALLBACK("__asan_store" #size "_noabort", clang_write##size, true, size)

MEMTRAFFIC_ACCESS_CALLBACKS(1)
MEMTRAFFIC_ACCESS_CALLBACKS(2)
MEMTRAFFIC_ACCESS_CALLBACKS(4)
MEMTRAFFIC_ACCESS_CALLBACKS(8)
MEMTRAFFIC_ACCESS_CALLBACKS(16)
MEMTRAFFIC_ACCESS_CALLBACK("__tsan_vptr_update", gcc_write_vptr, true, sizeof(void*))

MEMTRAFFIC_CALLBACK("__asan_loadN_noabort", void, clang_read, std::uintptr_t address, std::uintptr_t size) {
    observe_range<false>(address, size);
}
MEMTRAFFIC_CALLBACK("__asan_storeN_noabort", void, clang_write, std::uintptr_t address, std::uintptr_t size) {
    observe_range<true>(address, size);
}
MEMTRAFFIC_CALLBACK("__tsan_read_range", void, gcc_read, std::uintptr_t address, std::uintptr_t size) {
    observe_range<false>(address, size);
}
MEMTRAFFIC_CALLBACK("__tsan_write_range", void, gcc_write, std::uintptr_t address, std::uintptr_t size) {
    if (size >= page_bytes) announce_block(address, size);
    observe_range<true>(address, size);
}

// Compilers, and libraries that see a sanitizer in the flags, also call these. None moves data.
#define MEMTRAFFIC_IGNORED_CALLBACK(name) \
    MEMTRAFFIC_CALLBACK("__" #name, std::uintptr_t, ignore_##name, void) { return 0; }

MEMTRAFFIC_IGNORED_CALLBACK(tsan_init)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_acquire)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_release)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_create)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_destroy)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_pre_lock)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_post_lock)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_pre_unlock)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_post_unlock)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_pre_signal)
MEMTRAFFIC_IGNORED_CALLBACK(tsan_mutex_post_signal)
MEMTRAFFIC_IGNORED_CALLBACK(asan_handle_no_return)
MEMTRAFFIC_IGNORED_CALLBACK(asan_poison_memory_region)
MEMTRAFFIC_IGNORED_CALLBACK(asan_unpoison_memory_region)
MEMTRAFFIC_IGNORED_CALLBACK(asan_address_is_poisoned)
MEMTRAFFIC_IGNORED_CALLBACK(asan_region_is_poisoned)
MEMTRAFFIC_IGNORED_CALLBACK(sanitizer_annotate_contiguous_container)
MEMTRAFFIC_IGNORED_CALLBACK(sanitizer_annotate_double_ended_contiguous_container)
MEMTRAFFIC_IGNORED_CALLBACK(sanitizer_start_switch_fiber)
MEMTRAFFIC_IGNORED_CALLBACK(sanitizer_finish_switch_fiber)

#undef MEMTRAFFIC_ACCESS_CALLBACK
#undef MEMTRAFFIC_ACCESS_CALLBACKS
#undef MEMTRAFFIC_IGNORED_CALLBACK

}  // namespace memtraffic::detail::simulation

#endif
#endif
