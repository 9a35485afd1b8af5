// LIKWID's marker functions. They return what LIKWID's do: 0, or a negative errno.
#undef MEMTRAFFIC_DISABLE

#include <memtraffic/likwid/likwid-marker.h>
#include <memtraffic/memtraffic.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace {

std::atomic<std::uint64_t> resets{0};
thread_local std::uint64_t resets_at_own_start = 0;

void start(const char* tag) {
    resets_at_own_start = resets.load(std::memory_order_relaxed);
    memtraffic_begin(tag);
}

// LIKWID resets one thread's figures, so every thread calls it, and the first may be at work again before the last
// does. A thread that has started nothing since another thread's reset has nothing left to forget.
void reset(const char* tag) {
    struct past_reset {
        std::size_t tag;
        std::uint64_t number;
        const void* thread;
    };
    constexpr std::size_t remembered = 256;
    static past_reset recent[remembered];
    static std::mutex lock;

    const std::size_t hash = std::hash<std::string_view>{}(tag);
    const std::lock_guard hold{lock};
    past_reset& last = recent[hash % remembered];
    if (last.tag == hash && last.number > resets_at_own_start && last.thread != &resets_at_own_start) return;
    memtraffic_reset(tag);
    last = {hash, ++resets, &resets_at_own_start};
}

int with_tag(void (*action)(const char*), const char* tag) {
    if (tag == nullptr) return -EFAULT;
    action(tag);
    return 0;
}

}  // namespace

extern "C" {

void likwid_markerInit() {}
void likwid_markerThreadInit() {}
void likwid_markerNextGroup() {}
void likwid_markerClose() {}
int likwid_markerRegisterRegion(const char* tag) { return tag != nullptr ? 0 : -EFAULT; }

int likwid_markerStartRegion(const char* tag) { return with_tag(&start, tag); }
int likwid_markerStopRegion(const char* tag) { return with_tag(&memtraffic_end, tag); }
int likwid_markerResetRegion(const char* tag) { return with_tag(&reset, tag); }

void likwid_markerGetRegion(const char* tag, int* event_count, double* /*events*/, double* seconds, int* calls) {
    memtraffic_result result;
    memtraffic_get(tag, &result);
    if (event_count != nullptr) *event_count = 0;
    if (seconds != nullptr) *seconds = result.seconds;
    if (calls != nullptr) *calls = result.calls < INT_MAX ? static_cast<int>(result.calls) : INT_MAX;
}
}
