// Reads system-wide perf events: one read() per block.
#pragma once

#include <vector>

#include "../detail/selection.hpp"
#include "perf_group.hpp"

namespace memtraffic::detail {

class perf_reader final : public reader {
public:
    perf_reader() = default;
    MEMTRAFFIC_COLD ~perf_reader() override {
        for (const member& each : members_) {
            if (each.group != nullptr) each.group->release();
        }
    }

    MEMTRAFFIC_COLD bool open(plan& wanted, selection& context) override {
        members_.reserve(wanted.blocks.size());
        for (const block& unit : wanted.blocks) {
            long error = 0;
            members_.push_back({perf_group::share(wanted, unit, error), unit.socket, value_words + unit.size});
            if (error == 0) continue;
            const std::string reason =
                error == -EBUSY ? "no counter is free (EBUSY): ask for fewer events, or stop the other program (perf, "
                                  "PCM, LIKWID or another memtraffic process) that counts here"
                                : explain_perf_error(error, 0);
            if (!unit.optional || error == -EMFILE || error == -ENFILE) {
                context.refuse(concat({unit.name, ": ", reason}), error);
                return false;
            }
            wanted.add_note(concat({context.source(), ": ", unit.name, ": ", reason}));
        }
        return true;
    }

    void read(std::uint64_t* words, int socket) noexcept override {
        for (const member& each : members_) {
            if (MEMTRAFFIC_UNLIKELY(each.group == nullptr)) {
                for (std::size_t i = 0; i < each.words; ++i) words[i] = i == status_word ? faulty(fault::not_open) : 0;
            } else if (socket < 0 || each.socket < 0 || each.socket == socket) {
                each.group->read(words);
            }
            words += each.words;
        }
    }

    /// A read makes the kernel fold a narrow register into its 64-bit count.
    MEMTRAFFIC_COLD void sample() noexcept override {
        std::uint64_t words[value_words + perf_group::most_members];
        for (const member& each : members_) {
            if (each.group != nullptr) each.group->read(words);
        }
    }

private:
    struct member {
        perf_group* group;
        int socket;
        std::size_t words;
    };

    std::vector<member> members_;
};

/// A plan for `perf_reader` to open.
inline plan perf_plan() noexcept {
    plan empty;
    empty.create = &create_reader<perf_reader>;
    return empty;
}

}  // namespace memtraffic::detail
