// The aligned tree.
#pragma once

#include <string>

#include "../detail/text.hpp"
#include "../profile/data.hpp"

namespace memtraffic::detail {

MEMTRAFFIC_COLD inline std::string text_report(const profile& data) {
    std::string out = "memtraffic\n";
    for (const named_region& region : data.regions) {
        out.append(2 * region.depth, ' ');
        append(out, {quote(region.name), ": ", region.calls, " calls, ", to_string(region.inclusive), "\n"});
    }
    return concat({out, data.messages, data.messages.empty() ? "" : "\n"});
}

}  // namespace memtraffic::detail
