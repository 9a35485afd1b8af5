// How often an Arm core fetches data from another socket. Compare
//     numactl --cpunodebind=0 --membind=0 remote_reads
//     numactl --cpunodebind=0 --membind=1 remote_reads
#include <iostream>
#include <memtraffic/memtraffic.hpp>
#include <numeric>
#include <vector>

namespace mt = memtraffic;

int main() {
    // No known core has both of the first two, and each also counts hits in the other socket's caches.
    const mt::event events[] = {mt::event::remote_access, mt::event::remote_read, mt::event::remote_memory,
                                mt::event::snoop_hit_remote};
    mt::options options;
    options.events.assign(std::begin(events), std::end(events));
    const mt::counter_set<> counters{options};

    const std::vector<long> data(32 << 20, 1);
    const mt::traffic t = mt::measure(counters, [&] { return std::accumulate(data.begin(), data.end(), 0L); });

    std::cout << "summed " << data.size() * sizeof(long) / 64 << " cache lines\n";
    for (const mt::event each : events) std::cout << "  " << to_string(each) << ": " << t.count(each) << '\n';
    std::cout << t << '\n';
    if (t.quality() != mt::quality::unavailable) std::cout << t.why() << '\n';
}
