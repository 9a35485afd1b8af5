// The MPI interface. Every rank runs each benchmark the same number of times, and the first one prints.
#include <mpi.h>

#include <memtraffic/mpi.hpp>

#include "sources.hpp"

namespace {

using namespace bench;
using source = tsc_channels<8>;

void region(benchmark::State& state) {
    mt::traffic t;
    time(state, [&] { const mt::mpi::region<source> marker{MPI_COMM_WORLD, t}; });
    require(t.bytes_read().has_value(), t.why());
}

void named(benchmark::State& state) {
    time(state, [] { mt::begin_region<source>("shared"), mt::end_region<source>("shared"); });
    MPI_Barrier(MPI_COMM_WORLD);
}

void report(benchmark::State& state) {
    for (const std::string& name : kernel_names(state)) {
        mt::begin_region<source>(name), mt::end_region<source>(name);
    }
    time(state, [] { mt::mpi::report(MPI_COMM_WORLD); });
}

}  // namespace

int main(int count, char** arguments) {
    MPI_Init(&count, &arguments);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank != 0) require(std::freopen("/dev/null", "w", stdout) != nullptr, "cannot open /dev/null");
    mt::report_at_exit("none");
    mt::mpi::init<source>(MPI_COMM_WORLD);
    const std::string prefix = "mpi/ranks:" + std::to_string(size);
    benchmark::RegisterBenchmark((prefix + "/region").c_str(), region)->Iterations(100)->Repetitions(5);
    benchmark::RegisterBenchmark((prefix + "/named").c_str(), named)->Iterations(100)->Repetitions(5);
    benchmark::RegisterBenchmark((prefix + "/report").c_str(), report)->Arg(20)->Arg(2000)->Iterations(3);
    benchmark::Initialize(&count, arguments);
    benchmark::RunSpecifiedBenchmarks();
    MPI_Finalize();
}
