// STREAM's four kernels: the bytes that each reads and writes per element, beside the textbook's figures.
// Built plainly it uses the machine's counters, and exits with 3 if there are none. Built with memtraffic::simulate
// it uses the cache model.
#include <memtraffic/memtraffic.hpp>

#include <cstddef>
#include <cstdio>
#include <string>
#include <vector>

namespace mt = memtraffic;

namespace {

#if defined(MEMTRAFFIC_SIMULATE)
constexpr std::size_t elements = 4'000'000;  // 32 MB an array, against a cache of 4 MiB
constexpr int passes = 1;
#else
constexpr std::size_t elements = 64'000'000;  // 512 MB an array, against a server's last-level cache
constexpr int passes = 5;
#endif

struct row {
    const char* kernel;
    int textbook_read;
    mt::traffic traffic;
};

template <class Kernel>
mt::traffic run(const Kernel& kernel) {
    const auto pass = [&] {
        for (std::size_t i = 0; i < elements; ++i) kernel(i);
    };
    pass();  // leaves the cache as a steady state would
    mt::traffic sum;
    for (int i = 0; i < passes; ++i) sum += mt::measure(pass);
    return sum;
}

void print_cell(mt::figure value, double unit) {
    if (value) {
        std::printf(" %9.2f", static_cast<double>(value.value()) / unit);
    } else {
        std::printf(" %9s", "-");
    }
}

void print(const std::vector<row>& rows) {
    const bool has_rate = rows.front().traffic.bytes_per_second().has_value();
    std::printf("Bytes per element, over arrays of %zu doubles\n\n", elements);
    std::printf("%-26s %9s %9s %9s%s  %-10s %s\n", "kernel", "read", "written", "textbook",
                has_rate ? "      GB/s" : "", "source", "quality");
    for (const auto& [kernel, textbook_read, t] : rows) {
        std::printf("%-26s", kernel);
        print_cell(t.bytes_read(), double{elements} * passes);
        print_cell(t.bytes_written(), double{elements} * passes);
        std::printf(" %5d / 8", textbook_read);
        if (has_rate) print_cell(t.bytes_per_second(), 1e9);
        std::printf("  %-10s %s\n", t.source().c_str(), to_string(t.quality()));
    }
    std::printf("\nThe textbook counts write-allocate: a store first reads its line.\n");
    const std::string why = rows.front().traffic.why();
    if (!why.empty()) std::printf("%s\n", why.c_str());
}

}  // namespace

int main() {
    const mt::counter_set<> counters;
    if (!counters) {
        std::printf("No memory counters here:\n%s\n", counters.why().c_str());
        return 3;
    }

    std::vector<double> first(elements, 1.0);
    std::vector<double> second(elements, 2.0);
    std::vector<double> third(elements, 0.0);
    double* a = first.data();
    double* b = second.data();
    double* c = third.data();
    constexpr double s = 3.0;
    print({{"copy   c[i] = a[i]", 16, run([=](std::size_t i) { c[i] = a[i]; })},
           {"scale  b[i] = s*c[i]", 16, run([=](std::size_t i) { b[i] = s * c[i]; })},
           {"add    c[i] = a[i] + b[i]", 24, run([=](std::size_t i) { c[i] = a[i] + b[i]; })},
           {"triad  a[i] = b[i]+s*c[i]", 24, run([=](std::size_t i) { a[i] = b[i] + s * c[i]; })}});
}
