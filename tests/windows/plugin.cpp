// A DLL with a header-only copy of the library, included after all of <windows.h> and its macros.
#include <windows.h>

#include <memtraffic/memtraffic.h>

#include <memtraffic/benchmark.hpp>
#include <memtraffic/check.hpp>
#include <memtraffic/memtraffic.hpp>
#include <memtraffic/mpi.hpp>

/// Measures with the host's counters, and closes them.
extern "C" __declspec(dllexport) std::uint64_t measure_and_close(memtraffic::counter_set<>* counters, void (*work)()) {
    const memtraffic::traffic t = memtraffic::measure(*counters, work);
    delete counters;
    MEMTRAFFIC_REGION("in plugin");
    return t.bytes_total().value_or(0);
}
