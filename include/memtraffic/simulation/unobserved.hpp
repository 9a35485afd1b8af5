// Keeps code out of the cache model.
#pragma once

#include "attributes.hpp"

namespace memtraffic::detail::simulation {

#if MEMTRAFFIC_HAS_MODEL

inline __thread unsigned pauses MEMTRAFFIC_MODEL_THREAD_STATE("memtraffic_model_pauses") = 0;

// Out of line, or the change of `pauses` would itself be observed.
MEMTRAFFIC_UNSEEN_CALL void pause_model() noexcept {
    ++pauses;
    __asm__ volatile("" ::: "memory");
}

MEMTRAFFIC_UNSEEN_CALL void resume_model() noexcept {
    __asm__ volatile("" ::: "memory");
    --pauses;
}

#define MEMTRAFFIC_UNOBSERVED_MEMBER MEMTRAFFIC_UNSEEN_INLINE

#else

inline void pause_model() noexcept {}
inline void resume_model() noexcept {}

#define MEMTRAFFIC_UNOBSERVED_MEMBER

#endif

// While one lives, the model ignores this thread. They nest.
struct unobserved {
    MEMTRAFFIC_UNOBSERVED_MEMBER unobserved() noexcept { pause_model(); }
    MEMTRAFFIC_UNOBSERVED_MEMBER ~unobserved() { resume_model(); }
    unobserved(const unobserved&) = delete;
    unobserved(unobserved&&) = delete;
    unobserved& operator=(const unobserved&) = delete;
    unobserved& operator=(unobserved&&) = delete;
};

#undef MEMTRAFFIC_UNOBSERVED_MEMBER

}  // namespace memtraffic::detail::simulation
