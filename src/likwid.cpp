// LIKWID's marker functions. They return what LIKWID's do: 0, or a negative errno.
#undef MEMTRAFFIC_DISABLE

#include <memtraffic/likwid/likwid-marker.h>
#include <memtraffic/memtraffic.h>

#include <cerrno>
#include <climits>

namespace {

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

int likwid_markerStartRegion(const char* tag) { return with_tag(&memtraffic_begin, tag); }
int likwid_markerStopRegion(const char* tag) { return with_tag(&memtraffic_end, tag); }
int likwid_markerResetRegion(const char* tag) { return with_tag(&memtraffic_reset, tag); }

void likwid_markerGetRegion(const char* tag, int* event_count, double* /*events*/, double* seconds, int* calls) {
    memtraffic_result result;
    memtraffic_get(tag, &result);
    if (event_count != nullptr) *event_count = 0;
    if (seconds != nullptr) *seconds = result.seconds;
    if (calls != nullptr) *calls = result.calls < INT_MAX ? static_cast<int>(result.calls) : INT_MAX;
}
}
