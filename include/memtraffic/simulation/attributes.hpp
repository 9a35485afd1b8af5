// Where the cache model runs, and how its own code stays out of the instrumentation.
#pragma once

#if defined(__linux__) && defined(__GNUC__)
#define MEMTRAFFIC_HAS_MODEL 1
#else
#define MEMTRAFFIC_HAS_MODEL 0
#endif

#if MEMTRAFFIC_HAS_MODEL
// A callback that reached instrumented code would call itself for ever. So until it has paused the model, it calls
// only builtins and functions with this mark: not even std::max.
#define MEMTRAFFIC_UNSEEN __attribute__((no_sanitize("thread", "address", "undefined")))
#define MEMTRAFFIC_UNSEEN_INLINE MEMTRAFFIC_UNSEEN __attribute__((always_inline)) inline
#define MEMTRAFFIC_UNSEEN_CALL MEMTRAFFIC_UNSEEN __attribute__((noinline)) inline

// One copy for the process. The names are plain, so that a linker flag can export them.
#define MEMTRAFFIC_MODEL_STATE(symbol) __asm__(symbol) __attribute__((visibility("default")))
#define MEMTRAFFIC_MODEL_THREAD_STATE(symbol) MEMTRAFFIC_MODEL_STATE(symbol) __attribute__((tls_model("initial-exec")))

// Defines a function that compilers or the linker call as `symbol`. Any number of files may do so.
#define MEMTRAFFIC_CALLBACK(symbol, result, name, ...)                                              \
    MEMTRAFFIC_UNSEEN __attribute__((used, visibility("default"), aligned(64))) inline result name( \
        __VA_ARGS__) noexcept __asm__(symbol);                                                      \
    MEMTRAFFIC_UNSEEN inline result name(__VA_ARGS__) noexcept
#endif
