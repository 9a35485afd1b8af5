// Gives a thread its cache at its first access, and takes it back when the thread ends or is left behind by fork.
#pragma once

#include "registry.hpp"

#if MEMTRAFFIC_HAS_MODEL

namespace memtraffic::detail::simulation {

MEMTRAFFIC_UNSEEN_INLINE bool model_runs() noexcept { return running_model() != nullptr; }

// Keeps the counts of the threads that `gone` picks, and frees their caches. The process is locked.
template <class Predicate>
void retire_threads(const Predicate& gone) noexcept {
    for (thread_model** link = &process.threads; *link != nullptr;) {
        thread_model* model = *link;
        if (!gone(model)) {
            link = &model->next;
            continue;
        }
        *link = model->next;
        add_counts(process.rest, *model);
        model->release();
        os::release_reserved(model, sizeof(thread_model));
    }
}

MEMTRAFFIC_UNSEEN inline void at_thread_end(void* ended) noexcept {
    pause_model();  // for good: the destructors of thread_local objects have run
    with_process_locked([&] {
        local = {};
        retire_threads([&](const thread_model* model) { return model == ended; });
    });
}

MEMTRAFFIC_UNSEEN inline void in_forked_child() noexcept {
    retire_threads([](const thread_model* model) { return model != local.model; });
    unlock_process();
}

// Runs before the program's own constructors, unless one of them makes an access even earlier.
MEMTRAFFIC_UNSEEN __attribute__((constructor(101), used)) inline void start_model() noexcept {
    bool first = false;
    pause_model();
    with_process_locked([&] {
        first = running_model() == nullptr && ::pthread_key_create(&process.thread_end, at_thread_end) == 0;
        if (first) __atomic_store_n(&entry, &linked_model, __ATOMIC_RELEASE);
    });
    if (first) ::pthread_atfork(lock_process, unlock_process, in_forked_child);
    resume_model();
}

inline void note_loss() noexcept {
    with_process_locked([] { ++process.rest.losses; });
}

// Gives this thread a cache of the current shape, if there is memory for it. The model is paused.
inline thread_model* renew_model() noexcept {
    if (!model_runs()) start_model();
    if (!model_runs()) return nullptr;
    const bool first = local.model == nullptr;
    if (first) local.model = static_cast<thread_model*>(os::reserve_zeroed(sizeof(thread_model)));
    thread_model* model = local.model;
    if (model != nullptr) {
        if (first) ::pthread_setspecific(process.thread_end, model);
        with_process_locked([&] {
            if (first) {
                model->gate = &local.gate;
                model->next = process.threads;
                process.threads = model;
                close_gate(*model);
            }
            model->restarts = process.rest.restarts;
            model->usable = model->reshape(process.shape);
        });
        if (model->usable) return model;
    }
    note_loss();
    return nullptr;
}

// This thread's cache, for one access that did not come through an open gate. Null if the access is to be ignored.
MEMTRAFFIC_UNSEEN_CALL thread_model* admit_access() noexcept {
    if (pauses != 0) return nullptr;
    thread_model* model = local.model;
    if (model == nullptr || !model->usable ||
        model->restarts != __atomic_load_n(&process.rest.restarts, __ATOMIC_SEQ_CST)) {
        const unobserved pause;
        model = renew_model();
        if (model == nullptr) return nullptr;
    }
    if (__atomic_load_n(&local.gate, __ATOMIC_RELAXED) == model) return model;
    model->accesses.add(1);
    if (model->accesses.get() >= __atomic_load_n(&model->open_at, __ATOMIC_RELAXED)) {
        __atomic_store_n(&local.gate, model, __ATOMIC_SEQ_CST);
        // Another thread may have closed the gate just before it was opened.
        if (model->accesses.get() < __atomic_load_n(&model->open_at, __ATOMIC_SEQ_CST)) {
            __atomic_store_n(&local.gate, &closed_gate, __ATOMIC_SEQ_CST);
        }
    }
    return model;
}

}  // namespace memtraffic::detail::simulation

#endif
