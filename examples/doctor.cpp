// Says which memory counters this machine has, and whether they count right. Its output suits a bug report.
#include <iostream>
#include <memtraffic/check.hpp>
#include <string_view>

int main(int argc, char** argv) {
    if (argc > 1) {
        const std::string_view argument = argv[1];
        const bool help = argument == "-h" || argument == "--help";
        (help ? std::cout : std::cerr)
            << "usage: doctor\n"
               "Streams known reads and writes on each NUMA node and compares what the counters say.\n"
               "It takes no arguments: MEMTRAFFIC_SOURCE and the other settings choose what is checked.\n"
               "The status is 0 if the check passed, and 1 if not.\n";
        return help ? 0 : 2;
    }
    const memtraffic::verdict verdict =
        memtraffic::check({}, [](std::string_view step) { std::cerr << "doctor: " << step << "...\n"; });
    std::cout << verdict << '\n';
    return verdict ? 0 : 1;
}
