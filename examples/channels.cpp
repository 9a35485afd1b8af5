// Shows how evenly a stream spreads over the memory channels, and how often it has to open a DRAM row.
#include <iomanip>
#include <iostream>
#include <memtraffic/memtraffic.hpp>
#include <string>

namespace mt = memtraffic;

int main() {
    mt::options options;
    options.events.emplace_back(mt::event::activate);
    const mt::counter_set<> counters{options};

    const std::string text(128 << 20, 'a');
    const mt::traffic t = mt::measure(counters, [&] { return text.find('b'); });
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
