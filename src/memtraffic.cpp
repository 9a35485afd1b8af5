// The library's code, compiled once for a program whose other files define MEMTRAFFIC_COMPILED.
#define MEMTRAFFIC_IMPLEMENTATION
#include <memtraffic/check.hpp>
#include <memtraffic/job/job.hpp>
#include <memtraffic/memtraffic.hpp>
