// Shows how evenly a stream spreads over the memory channels, and how often it has to open a DRAM row.
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <memtraffic/memtraffic.hpp>
#include <numeric>
#include <vector>

namespace mt = memtraffic;

int main() {
    mt::options options;
    options.events.emplace_back(mt::event::activate);
    const mt::counter_set<> counters{options};

    const std::vector<std::uint64_t> data(32 << 20, 1);
    const mt::traffic t =
        mt::measure(counters, [&] { return std::accumulate(data.begin(), data.end(), std::uint64_t{0}); });
    std::cout << t << '\n';
    if (!counters) return 1;

    std::cout << "\ntier socket channel    bytes read bytes written   activates  name\n";
    for (const mt::channel& each : t.channels()) {
        std::cout << std::setw(4) << each.tier << std::setw(7) << each.socket << std::setw(8) << each.index
                  << std::setw(14) << each.bytes_read << std::setw(14) << each.bytes_written << std::setw(12)
                  << each.count(mt::event::activate) << "  " << each.name << '\n';
    }
    if (t.quality() != mt::quality::unavailable && !t.why().empty()) std::cout << '\n' << t.why() << '\n';
}
