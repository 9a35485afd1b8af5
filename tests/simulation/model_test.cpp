#include "support.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "scoped_variable.hpp"

extern "C" double sum_uninstrumented(const double* data, std::size_t size);
extern "C" double sum_in_shared_library(const double* data, std::size_t size);

namespace {

mt::options with_cache(const std::string& cache) {
    mt::options options;
    options.cache = cache;
    return options;
}

void stay_uninstrumented(const cold_array<double>& data) {
    const mt::detail::simulation::unobserved unseen;
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 20;) {
        keep(sum_uninstrumented(data.data(), data.size()));
    }
}

// The textbook cache, for one contiguous array.
struct reference_cache {
    struct entry {
        std::size_t line;
        bool dirty;
    };
    std::vector<std::vector<entry>> sets;
    std::size_t ways;
    std::uint64_t read = 0, dirtied = 0, evicted = 0;

    void access(std::size_t line, bool write) {
        auto& set = sets[line % sets.size()];
        const auto found = std::find_if(set.begin(), set.end(), [&](const entry& e) { return e.line == line; });
        entry current{line, false};
        if (found != set.end()) {
            current = *found;
            set.erase(found);
        } else {
            ++read;
        }
        if (set.size() == ways) {
            evicted += set.front().dirty ? 1U : 0U;
            set.erase(set.begin());
        }
        dirtied += write && !current.dirty ? 1U : 0U;
        set.push_back({line, write || current.dirty});
    }
};

const mt::traffic before_main = [] {
    const cold_array<double> a{mebibyte};
    return mt::measure([&] { read_all(a.data(), a.size()); });
}();

}  // namespace

TEST_CASE("a simulated result is labelled, and has no rate") {
    const cold_array<double> a{mebibyte};
    const mt::traffic t = mt::measure([&] { read_all(a.data(), a.size()); });
    check_bytes(t, mebibyte, 0);
    CHECK(t.source() == "simulated");
    CHECK(t.quality() == mt::quality::simulated);
    CHECK(t.scope() == mt::scope::process);
    CHECK_FALSE(t.bytes_per_second().has_value());
    CHECK_THAT(t.why(), mentions("4 MiB"));
}

TEST_CASE("the model works in a static constructor") { check_bytes(before_main, mebibyte, 0); }

TEST_CASE("bytes are written when a line turns dirty, and evicted when it leaves") {
    const cold_array<double> small{mebibyte};
    const cold_array<double> large{8 * mebibyte};
    const auto write = [&] { write_all(small.data(), small.size()); };
    const auto displace = [&] { read_all(large.data(), large.size()); };
    displace();
    check_bytes(mt::measure(write), mebibyte, mebibyte, 4096);
    check_bytes(mt::measure(write), 0, 0);
    large.flush();
    const mt::traffic later = mt::measure(displace);
    check_bytes(later, 8 * mebibyte, 0, 4096);
    CHECK(later.count("evicted") >= mebibyte / 64);
    CHECK(later.count("evicted") < mebibyte / 64 + 256);
}

TEST_CASE("random accesses of every size give exactly the counts of a textbook cache") {
    namespace model = mt::detail::simulation;
    std::mt19937_64 random{20270102};
    for (const model::geometry shape : {model::geometry{4, 16}, {3, 11}, {1, 1}, {20, 2}, {17, 16}}) {
        const cold_array<char> array{2 * shape.bytes()};
        reference_cache reference{{shape.colours * 64UL, std::vector<reference_cache::entry>{}}, shape.ways};
        const model::unobserved all_but_the_accesses;
        const auto access = [&](std::size_t offset, std::size_t size, bool write) {
            const char* data = array.data() + offset;
            model::resume_model();
            memtraffic_model_access(write ? 1 : 0, data, size);
            model::pause_model();
            for (std::size_t line = offset / 64; line <= (offset + size - 1) / 64; ++line) {
                reference.access(line, write);
            }
        };
        const model::totals start = model::read_totals(shape, false);
        access(0, array.size(), false);
        for (std::size_t step = 0, offset = 0; step < 100'000; ++step) {
            offset = (random() % 4 == 0 ? random() : offset + random() % 48) % (array.size() - 100);
            access(offset, 1 + random() % 100, random() % 3 == 0);
        }
        const model::totals end = model::read_totals(shape, false);
        CHECK(end.lines_read - start.lines_read == reference.read);
        CHECK(end.lines_dirtied - start.lines_dirtied == reference.dirtied);
        CHECK(end.lines_evicted - start.lines_evicted == reference.evicted);
    }
    model::read_totals({}, false);
}

TEST_CASE("arrays that were first touched in turns still fit the cache") {
    const cold_array<double> a{3 * mebibyte};
    const cold_array<double> b{3 * mebibyte};
    mt::counter_set<mt::simulated> counters{with_cache("4MiB,8")};
    mt::measure(counters, [&] {
        for (std::size_t i = 0; i < a.size(); i += 512) read_all(a.data() + i, 1), read_all(b.data() + i, 1);
        read_all(a.data(), a.size());
    });
    check_bytes(mt::measure(counters, [&] { read_all(a.data(), a.size()); }), 0, 0);
}

TEST_CASE("an empty region gives 0 bytes") {
    // Under load, a rare one takes long enough to look like uninstrumented code.
    int zeros = 0;
    for (int i = 0; i < 100; ++i) {
        mt::traffic t;
        { const mt::region marker{t}; }
        CHECK(t.bytes_total().value_or(0) == 0);
        zeros += t.bytes_total().has_value() ? 1 : 0;
    }
    CHECK(zeros >= 90);
    const auto sleep = [] { std::this_thread::sleep_for(std::chrono::milliseconds{5}); };
    mt::measure(sleep);  // An emulator takes processor time to translate the first call.
    check_bytes(mt::measure(sleep), 0, 0);
}

TEST_CASE("a region around uninstrumented code says so") {
    const cold_array<double> a{64 * mebibyte};
    const mt::traffic t = mt::measure([&] { return sum_uninstrumented(a.data(), a.size()); });
    CHECK_FALSE(t.bytes_read().has_value());
    CHECK(t.quality() == mt::quality::unavailable);
    CHECK_THAT(t.why(), mentions("not instrumented"));
}

TEST_CASE("so does a region that waits for uninstrumented code on another thread") {
    const cold_array<double> a{mebibyte};
    const auto hand_over = [&] { std::thread{stay_uninstrumented, std::cref(a)}.join(); };
    mt::measure(hand_over);  // so that few lines are read, each of which excuses some time
    const mt::traffic t = mt::measure(hand_over);
    CHECK_FALSE(t.bytes_read().has_value());
    CHECK_THAT(t.why(), mentions("not instrumented"));
}

TEST_CASE("a rank that spins for longer than it works keeps its figures") {
    const bool is_rank = GENERATE(true, false);
    const scoped_variable rank{"OMPI_COMM_WORLD_LOCAL_RANK", is_rank ? "1" : ""};
    const cold_array<double> a{mebibyte / 16};
    const mt::counter_set<mt::simulated> counters;
    mt::region whole{counters};
    mt::measure(counters, [&] { read_all(a.data(), a.size()); });
    CHECK_FALSE(mt::measure(counters, [&] { stay_uninstrumented(a); }).bytes_read().has_value());
    CHECK((whole.stop().bytes_read() >= mebibyte / 16) == is_rank);
}

TEST_CASE("a long loop over one cached line is instrumented, and gives 0") {
    volatile int counter = 0;
    const auto spin = [&] {
        for (int i = 0; i < 2'000'000; ++i) counter = counter + 1;
    };
    check_bytes(mt::measure(spin), 0, 0);
}

TEST_CASE("a shared library feeds the program's model") {
    const cold_array<double> a{mebibyte};
    check_bytes(mt::measure([&] { return sum_in_shared_library(a.data(), a.size()); }), mebibyte, 0);
    check_bytes(mt::measure([&] { read_all(a.data(), a.size()); }), 0, 0);
}

TEST_CASE("threads that ended count, each with a cache of its own") {
    const cold_array<double> a{mebibyte};
    const auto three_readers = [&] {
        std::thread first{read_all, a.data(), a.size()};
        std::thread second{read_all, a.data(), a.size()};
        read_all(a.data(), a.size());
        first.join();
        second.join();
    };
    check_bytes(mt::measure(three_readers), 3 * mebibyte, 0, 4096);

    mt::options options;
    options.scope = mt::scope::thread;
    mt::counter_set<mt::simulated> counters{options};
    a.flush();
    const mt::traffic own = mt::measure(counters, three_readers);
    check_bytes(own, mebibyte, 0, 4096);
    CHECK(own.scope() == mt::scope::thread);
}

TEST_CASE("a marker outside an OpenMP loop sees every thread, and flush empties all their caches") {
    const cold_array<double> a{4 * mebibyte};
    const auto fill = [data = a.data(), size = a.size()] {
#pragma omp parallel for num_threads(4) schedule(static)
        for (std::size_t i = 0; i < size; ++i) data[i] = static_cast<double>(i);
    };
    check_bytes(mt::measure(fill), 4 * mebibyte, 4 * mebibyte, 4096);
    check_bytes(mt::measure(fill), 0, 0, 4096);
    a.flush();
    check_bytes(mt::measure(fill), 4 * mebibyte, 4 * mebibyte, 4096);
}

TEST_CASE("a forked child measures, whatever the parent's other threads were doing") {
    const cold_array<double> a{mebibyte};
    std::atomic<bool> done{false};
    std::thread busy{[&] {
        while (!done) a.flush();
    }};
    for (int round = 0; round < 5; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            a.flush();
            const mt::traffic t = mt::measure([&] { read_all(a.data(), a.size()); });
            _exit(t.bytes_read() >= mebibyte && t.bytes_read() < mebibyte + 4096 ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        CHECK(status == 0);
    }
    done = true;
    busy.join();
}

TEST_CASE("the cache option sets the size") {
    const cold_array<double> a{3 * mebibyte};
    const auto read = [&] { read_all(a.data(), a.size()); };
    for (const auto& [cache, expected] : {std::pair{"2MiB,16", 3 * mebibyte},
                                          {" 2 mib , 8 ", 3 * mebibyte},
                                          {"1M", 3 * mebibyte},
                                          {"10MB,12", 0},
                                          {"35.75MiB,11", 0}}) {
        CAPTURE(cache);
        mt::counter_set<mt::simulated> counters{with_cache(cache)};
        mt::measure(counters, read);
        check_bytes(mt::measure(counters, read), expected, 0);
    }
}

TEST_CASE("a cache past the limits is refused") {
    for (const char* cache : {"4MiB,0", "4MiB,65", "3GiB,16", "16KiB,8", "large"}) {
        CAPTURE(cache);
        const mt::counter_set<mt::simulated> counters{with_cache(cache)};
        CHECK_FALSE(counters);
        CHECK_THAT(counters.why(), mentions("MEMTRAFFIC_CACHE"));
    }
}

TEST_CASE("a region during which the cache was replaced is empty") {
    mt::counter_set<mt::simulated> other{with_cache("1MiB,4")};
    const mt::traffic t = mt::measure([&] { mt::measure(other, [] {}); });
    CHECK_FALSE(t.bytes_read().has_value());
    CHECK_THAT(t.why(), mentions("another cache"));
}

TEST_CASE("the host's cache is the largest that the kernel describes") {
    std::size_t largest = 0;
    for (char index = '0'; index < '8'; ++index) {
        const std::string folder = std::string{"/sys/devices/system/cpu/cpu0/cache/index"} + index;
        std::size_t kibibytes = 0;
        std::size_t ways = 0;
        std::ifstream{folder + "/size"} >> kibibytes;
        std::ifstream{folder + "/ways_of_associativity"} >> ways;
        if (ways != 0) largest = std::max(largest, kibibytes);
    }
    const mt::counter_set<mt::simulated> counters{with_cache("Host")};
    const std::string size =
        largest % 1024 == 0 ? std::to_string(largest / 1024) + " MiB" : std::to_string(largest) + " KiB";
    CHECK_THAT(mt::measure(counters, [] {}).why(), mentions(largest != 0 ? size : "gives no size"));
}
