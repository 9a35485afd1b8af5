// The cache model for C, Fortran and any C++ file that does not include memtraffic. Compile it with -O2 and without
// the instrumentation flags. It needs no C++ runtime.
#undef MEMTRAFFIC_SIMULATE_LINKED

#include <memtraffic/simulation/callbacks.hpp>
