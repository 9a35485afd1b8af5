/* Included by force (-include) at the top of every instrumented C and C++ file. It includes no system header, so the
 * file's feature-test macros still work.
 *
 * Compilers report few of the accesses that intrinsics make. Their headers build each intrinsic on a builtin function,
 * so a macro of the builtin's name reports the access and then calls the builtin. */
#ifndef MEMTRAFFIC_SIMULATION_PRELUDE_H
#define MEMTRAFFIC_SIMULATION_PRELUDE_H
#if defined(__linux__) && defined(__GNUC__) && !defined(__ASSEMBLER__)
#if __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif
/* NOLINTBEGIN */

/* It would turn memcpy into __memcpy_chk, which the model does not see. */
#undef _FORTIFY_SOURCE

#ifdef __cplusplus
extern "C" {
#endif
#define MEMTRAFFIC_HOOK __attribute__((nothrow, visibility("default")))
MEMTRAFFIC_HOOK void memtraffic_model_access(int, const volatile void*, __SIZE_TYPE__);
MEMTRAFFIC_HOOK void memtraffic_model_stream_begin(const volatile void*, __SIZE_TYPE__);
MEMTRAFFIC_HOOK void memtraffic_model_stream_end(void);
MEMTRAFFIC_HOOK void memtraffic_model_masked(int, const volatile void*, __SIZE_TYPE__, __SIZE_TYPE__, int, const void*,
                                             __SIZE_TYPE__);
MEMTRAFFIC_HOOK void memtraffic_model_indexed(int, const volatile void*, __SIZE_TYPE__, __SIZE_TYPE__, const void*,
                                              __SIZE_TYPE__, int, const void*, __SIZE_TYPE__);
#ifndef __clang__
/* GCC expands these builtins in line, after it has instrumented the code, when the size is a small constant. */
MEMTRAFFIC_HOOK void* memtraffic_call_memcpy(void*, const void*, __SIZE_TYPE__) __asm__("memcpy");
MEMTRAFFIC_HOOK void* memtraffic_call_memmove(void*, const void*, __SIZE_TYPE__) __asm__("memmove");
MEMTRAFFIC_HOOK void* memtraffic_call_memset(void*, int, __SIZE_TYPE__) __asm__("memset");
#define __builtin_memcpy(...) memtraffic_call_memcpy(__VA_ARGS__)
#define __builtin_memmove(...) memtraffic_call_memmove(__VA_ARGS__)
#define __builtin_memset(...) memtraffic_call_memset(__VA_ARGS__)
#endif
#undef MEMTRAFFIC_HOOK
#ifdef __cplusplus
}
#endif

/* Evaluates `value` once, as `name`. An array becomes a pointer. */
#ifndef __cplusplus
#define MEMTRAFFIC_LET(name, value) __auto_type name = (value)
#elif __cplusplus >= 201103L
#define MEMTRAFFIC_LET(name, value) auto name = (value)
#else
#define MEMTRAFFIC_LET(name, value) __typeof__(value) name = (value)
#endif

/* Reports `size` bytes at `pointer`, then evaluates `call`, which names the pointer __mt_p. */
#define MEMTRAFFIC_ACCESS(write, size, pointer, call) \
    (__extension__({                                  \
        MEMTRAFFIC_LET(__mt_p, pointer);              \
        memtraffic_model_access(write, __mt_p, size); \
        call;                                         \
    }))

/* A non-temporal store: `call` names the pointer __mt_p and the value __mt_v. */
#define MEMTRAFFIC_STREAM(size, pointer, value, call) \
    (__extension__({                                  \
        MEMTRAFFIC_LET(__mt_p, pointer);              \
        MEMTRAFFIC_LET(__mt_v, value);                \
        memtraffic_model_stream_begin(__mt_p, size);  \
        call;                                         \
        memtraffic_model_stream_end();                \
    }))

#ifdef __clang__
#define __builtin_nontemporal_store(value, pointer) \
    MEMTRAFFIC_STREAM(sizeof *__mt_p, pointer, value, __builtin_nontemporal_store(__mt_v, __mt_p))
#endif

#if defined(__x86_64__) || defined(__i386__)
#include "x86.h"
#elif defined(__aarch64__) && defined(__clang__)
#include "neon_clang.h"
#endif

/* NOLINTEND */
#endif
#endif
