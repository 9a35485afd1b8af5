/* Found before the compiler's own arm_neon.h (-isystem). GCC's NEON builtins change from release to release, so here
 * the macros take the names of the intrinsics, once those are defined. */
#if defined(__aarch64__)
#pragma GCC system_header
#include_next <arm_neon.h>

#if defined(MEMTRAFFIC_ACCESS) && !defined(__clang__) && !defined(MEMTRAFFIC_NEON_LOAD)
#define MEMTRAFFIC_NEON_LOAD(name, ...) MEMTRAFFIC_ACCESS(0, sizeof name(__mt_p), (__VA_ARGS__), name(__mt_p))
#define MEMTRAFFIC_NEON_STORE(name, size, p, ...) MEMTRAFFIC_ACCESS(1, size, p, name(__mt_p, __VA_ARGS__))
#define MEMTRAFFIC_NEON_LANE(name, write, count, p, ...) \
    MEMTRAFFIC_ACCESS(write, count * sizeof *__mt_p, p, name(__mt_p, ##__VA_ARGS__))
#include "../neon_gcc.h"
#endif
#endif
