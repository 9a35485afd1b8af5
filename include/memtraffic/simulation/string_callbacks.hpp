// The C library is not instrumented, so the linker's --wrap sends its bulk functions through the model.
// A static program calls them before it has thread-local storage: each asks model_runs() first.
#pragma once

#include "observe.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

#pragma GCC visibility push(default)
void* real_memcpy(void* to, const void* from, std::size_t size) noexcept __asm__("__real_memcpy");
void* real_memmove(void* to, const void* from, std::size_t size) noexcept __asm__("__real_memmove");
void* real_memset(void* to, int byte, std::size_t size) noexcept __asm__("__real_memset");
int real_memcmp(const void* a, const void* b, std::size_t size) noexcept __asm__("__real_memcmp");
void* real_memchr(const void* data, int byte, std::size_t size) noexcept __asm__("__real_memchr");
std::size_t real_strlen(const char* text) noexcept __asm__("__real_strlen");
#pragma GCC visibility pop

// GCC reports the assignment of a large object, and may then carry it out with memcpy or memset. That is one pass.
MEMTRAFFIC_UNSEEN_INLINE void announce_block(std::uintptr_t address, std::uintptr_t size) noexcept {
    local.block_address = address;
    local.block_size = size;
}

MEMTRAFFIC_UNSEEN_INLINE bool is_new_write(const void* to, std::size_t size) noexcept {
    if (!model_runs()) return false;
    const bool announced = local.block_address == address_of(to) && local.block_size == size;
    announce_block(0, 0);
    return !announced;
}

MEMTRAFFIC_CALLBACK("__wrap_memcpy", void*, wrap_memcpy, void* to, const void* from, std::size_t size) {
    if (is_new_write(to, size)) observe_pair<true>(address_of(from), address_of(to), size);
    return real_memcpy(to, from, size);
}

MEMTRAFFIC_CALLBACK("__wrap_memmove", void*, wrap_memmove, void* to, const void* from, std::size_t size) {
    if (is_new_write(to, size)) observe_pair<true>(address_of(from), address_of(to), size);
    return real_memmove(to, from, size);
}

MEMTRAFFIC_CALLBACK("__wrap_memset", void*, wrap_memset, void* to, int byte, std::size_t size) {
    if (is_new_write(to, size)) observe_range<true>(address_of(to), size);
    return real_memset(to, byte, size);
}

MEMTRAFFIC_CALLBACK("__wrap_memcmp", int, wrap_memcmp, const void* a, const void* b, std::size_t size) {
    const int order = real_memcmp(a, b, size);
    if (!model_runs()) return order;
    std::size_t compared = size;
    if (order != 0) {
        const auto* left = static_cast<const unsigned char*>(a);
        const auto* right = static_cast<const unsigned char*>(b);
        for (compared = 1; compared < size && left[compared - 1] == right[compared - 1];) ++compared;
    }
    observe_pair<false>(address_of(a), address_of(b), compared);
    return order;
}

MEMTRAFFIC_CALLBACK("__wrap_bcmp", int, wrap_bcmp, const void* a, const void* b, std::size_t size) {
    return wrap_memcmp(a, b, size);
}

MEMTRAFFIC_CALLBACK("__wrap_memchr", void*, wrap_memchr, const void* data, int byte, std::size_t size) {
    void* found = real_memchr(data, byte, size);
    const std::size_t searched = found != nullptr ? address_of(found) - address_of(data) + 1 : size;
    if (model_runs()) observe_range<false>(address_of(data), searched);
    return found;
}

MEMTRAFFIC_CALLBACK("__wrap_strlen", std::size_t, wrap_strlen, const char* text) {
    const std::size_t length = real_strlen(text);
    if (model_runs()) observe_range<false>(address_of(text), length + 1);
    return length;
}

}  // namespace memtraffic::detail::simulation

#endif
