// The names by which users choose what counts, and the requirements on a source of their own.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "config.hpp"
#include "vocabulary.hpp"

namespace memtraffic {

/// What a user's source says about itself when it opens.
struct source_description {
    struct channel {
        std::string name;
        memtraffic::tier tier = memtraffic::tier::dram;
        int socket = 0;
        bool counts_reads = true;
        bool counts_writes = true;
    };

    std::vector<channel> channels;
    memtraffic::scope scope = memtraffic::scope::system;
    memtraffic::quality quality = memtraffic::quality::estimated;
    std::string why;  ///< Why it did not open, or what its figures miss.
};

namespace detail {

class selection;
using source_function = void (*)(selection&);

void select_first(selection& out, std::initializer_list<source_function> sources);
void select_sum(selection& out, std::initializer_list<source_function> sources);
void select_automatic(selection& out, bool built_for_simulation);
void select_users(selection& out, const char* name, bool (*open)(source_description&), bool (*read)(std::uint64_t*));

template <class Source, class = void>
struct selector {
    static void select(selection& out) { select_users(out, Source::name, &Source::open, &Source::read); }
};
template <class Source>
struct selector<Source, std::void_t<decltype(&Source::select)>> : Source {};

}  // namespace detail

/// Intel server memory controllers, with HBM and persistent memory.
struct imc {
    static void select(detail::selection& out);
};

/// Intel client memory controllers.
struct mchbar {
    static void select(detail::selection& out);
};

/// CXL memory: Intel's ports or CHAs, AMD's fabric, or a device's own PMU.
struct cxl {
    static void select(detail::selection& out);
};

/// AMD memory controllers, or else the data fabric.
struct amd {
    static void select(detail::selection& out);
};

/// Arm memory controllers and interconnects.
struct arm_system {
    static void select(detail::selection& out);
};

/// An estimate for this process or thread, from the events of Arm cores. Needs no privilege.
struct arm_core {
    static void select(detail::selection& out);
};

/// An estimate for this process or thread, from the events of Intel and AMD cores. Needs no privilege.
struct x86_core {
    static void select(detail::selection& out);
};

/// The perf events named in `options::custom`.
struct custom {
    static void select(detail::selection& out);
};

/// A cache model, fed by code that was built with `memtraffic::simulate`.
struct simulated {
    static void select(detail::selection& out);
};

/// Counts nothing, and compiles to nothing.
struct none {
    static void select(detail::selection& out);
};

/// The first of the sources that opens.
template <class... Sources>
struct first_of {
    static_assert(sizeof...(Sources) > 0, "first_of needs at least one source");
    static void select(detail::selection& out) { detail::select_first(out, {&detail::selector<Sources>::select...}); }
};

using arm_pmu = first_of<arm_system, arm_core>;

/// All of the sources. Refused if they overlap or differ in scope.
template <class... Sources>
struct sum_of {
    static_assert(sizeof...(Sources) > 0, "sum_of needs at least one source");
    static void select(detail::selection& out) { detail::select_sum(out, {&detail::selector<Sources>::select...}); }
};

inline namespace MEMTRAFFIC_SWITCHES {

/// The best source on this machine, chosen at run time.
struct automatic {
    static void select(detail::selection& out) {
#if defined(MEMTRAFFIC_SIMULATE) && !defined(MEMTRAFFIC_DISABLE)
        detail::select_automatic(out, true);
#else
        detail::select_automatic(out, false);
#endif
    }
};

using default_source = MEMTRAFFIC_DEFAULT_SOURCE;

/// Whether markers of `Source` leave any code.
template <class Source>
inline constexpr bool is_enabled =
#if defined(MEMTRAFFIC_DISABLE)
    false;
#else
    !std::is_same_v<Source, none>;
#endif

}  // namespace MEMTRAFFIC_SWITCHES
}  // namespace memtraffic
