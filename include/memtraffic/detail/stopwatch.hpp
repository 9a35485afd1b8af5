// A marker's windows: start, pause, lap and stop.
#pragma once

#include <cstring>

#include "../region.hpp"
#include "sessions.hpp"
#include "window.hpp"

namespace memtraffic::detail {

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::start(session* counters) noexcept {
    if (MEMTRAFFIC_UNLIKELY(counters == nullptr || !start_.resize(counters->shape->snapshot_words))) {
        release(counters);
        lap_.reset(tally_kind::out_of_memory);
        stopped_ = true;
        return;
    }
    session_ = counters;
    socket_ = socket_here(*counters);
    resume();
}

MEMTRAFFIC_API void stopwatch::resume() noexcept {
    if (running_ || stopped_) return;
    running_ = true;
    take_opening_snapshot(*session_, start_.data(), socket_);
}

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::end_window(tally& window, bool continues) noexcept {
    snapshot end;
    if (MEMTRAFFIC_UNLIKELY(!end.resize(start_.size()))) return window.reset(tally_kind::out_of_memory);
    take_closing_snapshot(*session_, end.data(), socket_);
    if (continues) end.data()[settled_word] = os::now();
    measure_window(window, *session_, start_.data(), end.data(), socket_);
    if (continues) std::memcpy(start_.data(), end.data(), end.size() * sizeof(std::uint64_t));
}

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::add_window(bool continues) noexcept {
    if (!running_) return;
    running_ = continues;
    if (lap_.kind == tally_kind::blank) return end_window(lap_, continues);
    tally window;
    end_window(window, continues);
    accumulate(lap_, window);
}

MEMTRAFFIC_API void stopwatch::pause() noexcept { add_window(false); }

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::lap(tally& result) noexcept {
    add_window(true);
    if (lap_.kind == tally_kind::blank) return empty_window(result, *session_, socket_);
    result = lap_;
    if (session_ == nullptr) return;
    accumulate(earlier_laps_, lap_);
    lap_.reset(tally_kind::blank);
}

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::stop(tally& result) noexcept {
    add_window(false);
    stopped_ = true;
    result = earlier_laps_;
    accumulate(result, lap_);
}

MEMTRAFFIC_NOINLINE MEMTRAFFIC_API void stopwatch::finish(tally* result) noexcept {
    if (result != nullptr) {
        if (running_ && lap_.kind == tally_kind::blank && earlier_laps_.kind == tally_kind::blank) {
            end_window(*result, false);
        } else {
            stop(*result);
        }
    }
    release(session_);
}

}  // namespace memtraffic::detail
