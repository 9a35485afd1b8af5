// Splits a region's traffic between DRAM and CXL memory. Choose where its pages go with numactl:
//   numactl --membind 2 ./tiers          all on the CXL node
//   numactl --interleave 0,2 ./tiers     half and half
#include <algorithm>
#include <iostream>
#include <memtraffic/memtraffic.hpp>
#include <vector>

namespace mt = memtraffic;

int main() {
    std::vector<char> from(128 << 20);
    std::vector<char> to(from.size());

    // The default source adds the CXL tier wherever CXL memory is online. On a Xeon, that is sum_of<imc, cxl>.
    const mt::traffic t = mt::measure([&] {
        std::copy(from.begin(), from.end(), to.begin());
        return to.data();
    });

    const mt::traffic dram = t.only(mt::tier::dram);
    const mt::traffic cxl = t.only(mt::tier::cxl);
    std::cout << "DRAM: " << dram << "\nCXL:  " << cxl << '\n';
    if (cxl.bytes_total() && t.bytes_total() > 0U) {
        std::cout << "CXL carried " << 100 * (cxl.bytes_total() / t.bytes_total()) << "% of the bytes\n";
    }
    if (cxl.quality() == mt::quality::estimated) std::cout << cxl.why() << '\n';
    return dram.bytes_total() || cxl.bytes_total() ? 0 : 1;
}
