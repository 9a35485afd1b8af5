// Every Intel generation through perf: from a sysfs tree to the exact events, and on to bytes.
#include <sys/syscall.h>

#include <memtraffic/memtraffic.hpp>
#include <set>

#include "catch.hpp"
#include "machines.hpp"

namespace mt = memtraffic;

namespace {

using configs = std::set<std::uint64_t>;

configs open_configs(fake::kernel& host, const std::string& pmu) {
    configs found;
    for (const fake::event* each : host.open_events()) {
        if (each->pmu == pmu) found.insert(each->attributes.config);
    }
    return found;
}

mt::options with_commands() {
    mt::options options;
    options.events = {mt::event::activate, mt::event::precharge};
    return options;
}

/// Moves one line on every open counter, so that each is seen to count.
void tick(fake::kernel& host) {
    for (fake::event* each : host.open_events()) ++each->count;
}

}  // namespace

TEST_CASE("each server generation opens its own codes, whatever the kernel's aliases say") {
    struct generation {
        unsigned model, stepping;
        std::string pmu;
        configs reads, writes, commands;
    };
    const configs ivy_commands{0x0b01, 0x0302};
    const auto row = GENERATE_COPY(values<generation>({
        {0x1a, 0, "uncore", {0x072c}, {0x072f}, {0x0760}},
        {0x1e, 0, "uncore", {0x072c}, {0x072f}, {0x0760}},
        {0x2c, 0, "uncore", {0x072c}, {0x072f}, {0x0760}},
        {0x2d, 0, "uncore_imc_0", {0x0304}, {0x0c04}, {0x0001, 0x0302}},
        {0x3e, 0, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x3f, 0, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x4f, 0, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x56, 0, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x55, 4, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x55, 7, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x55, 11, "uncore_imc_0", {0x0304}, {0x0c04}, ivy_commands},
        {0x57, 0, "uncore_imc_0", {0x0103}, {0x0203}, {}},
        {0x85, 0, "uncore_imc_0", {0x0103}, {0x0203}, {}},
        {0x86, 0, "uncore_imc_0", {0x0f04}, {0x3004}, {0x0b01, 0x1c02}},
        {0x6a, 0, "uncore_imc_0", {0x0f04}, {0x3004}, {0x0b01, 0x1c02}},
        {0x6c, 0, "uncore_imc_0", {0x0f04}, {0x3004}, {0x0b01, 0x1c02}},
        {0x8f, 0, "uncore_imc_3", {0xcf05}, {0xf005}, {0xff02, 0xff03}},
        {0xcf, 0, "uncore_type_6_0", {0xcf05}, {0xf005}, {0xff02, 0xff03}},
        {0xad, 0, "uncore_imc_0", {0xcf05, 0xcf06}, {0xf005, 0xf006}, {}},
        {0xae, 0, "uncore_imc_0", {0xcf05, 0xcf06}, {0xf005, 0xf006}, {}},
        {0xaf, 0, "uncore_type_6_0", {0xcf05, 0xcf06}, {0xf005, 0xf006}, {}},
        {0xb6, 0, "uncore_imc", {0xcf05, 0xcf06}, {0xf005, 0xf006}, {}},
        {0xdd, 0, "uncore_type_6", {0xcf05, 0xcf06}, {0xf005, 0xf006}, {}},
    }));
    CAPTURE(row.model, row.stepping);
    fake::kernel host;
    host.intel(row.model, row.stepping);
    host.add(
        {row.pmu, "0", fake::intel_format, {{"cas_count_read", "event=0x77"}, {"cas_count_read.scale", "3.8e-6"}}});
    for (const char* decoy : {"uncore_imc_uclk_0", "uncore_imc_free_running_0", "uncore_b2cmi_0", "uncore_b2cxl_0"}) {
        host.add({decoy, "0"});
    }
    const mt::counter_set<> counters{with_commands()};
    configs expected = row.commands;
    expected.insert(row.reads.begin(), row.reads.end());
    expected.insert(row.writes.begin(), row.writes.end());
    CHECK(open_configs(host, row.pmu) == expected);
    CHECK(host.open_events().size() == expected.size());

    const mt::traffic t = mt::measure(counters, [&] {
        for (const std::uint64_t config : row.reads) host.count(row.pmu, 0, config, 1000);
        for (const std::uint64_t config : row.writes) host.count(row.pmu, 0, config, 10);
        for (const std::uint64_t config : row.commands) host.count(row.pmu, 0, config, 7);
    });
    CHECK(t.bytes_read() == 64000 * row.reads.size());
    CHECK(t.bytes_written() == 640 * row.writes.size());
    CHECK(t.quality() == mt::quality::measured);
    CHECK(t.source() == "imc");
    CHECK(t.count(mt::event::activate).value_or(0) == (row.commands.empty() ? 0 : 7));
    CHECK(t.why().empty() == (row.commands.size() == 2));
}

TEST_CASE("uncore events are opened as the driver demands") {
    fake::skylake host;
    const mt::counter_set<mt::imc> counters;
    REQUIRE(host.open_events().size() == 24);
    for (const fake::event* each : host.open_events()) {
        const bool leads = each->attributes.config == 0x0304;
        CHECK(each->thread == -1);
        CHECK((each->cpu == 0 || each->cpu == 2));
        CHECK(each->attributes.exclude_kernel == 0);
        CHECK(each->attributes.sample_period == 0);
        CHECK(each->attributes.disabled == leads);
        CHECK(each->attributes.pinned == leads);
    }
}

TEST_CASE("each client generation opens its own codes") {
    struct generation {
        unsigned family;
        std::vector<unsigned> models;
        std::string pmu;
        std::uint64_t reads, writes, bytes;
        std::size_t controllers;
    };
    const auto row = GENERATE(values<generation>({
        {6,
         {0x2a, 0x3a, 0x3c, 0x45, 0x46, 0x3d, 0x47, 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6, 0x7d, 0x7e, 0xa7},
         "uncore_imc",
         1,
         2,
         64,
         1},
        {6, {0x8c, 0x8d, 0x97, 0x9a, 0xb7, 0xba, 0xbf}, "uncore_imc_free_running_0", 0x20ff, 0x30ff, 64, 2},
        {6, {0xbe}, "uncore_imc_free_running_0", 0x20ff, 0x30ff, 64, 1},
        {6, {0xaa, 0xac, 0xb5, 0xc5, 0xc6, 0xbd, 0xcc, 0xd5}, "uncore_imc_0", 0x3a, 0x3b, 32, 2},
        {18, {1, 3}, "uncore_imc_0", 0x3a, 0x3b, 32, 2},
    }));
    fake::kernel host;
    if (row.pmu == "uncore_imc") {
        host.add({row.pmu, "0", {{"event", "config:0-7"}}});
    } else {
        host.add("uncore_imc", 2, {"", "0", {{"event", "config:0-7"}, {"chmask", "config:8-11"}}});
        host.add("uncore_imc_free_running", 2, {"", "0"});
    }
    for (const unsigned model : row.models) {
        CAPTURE(model);
        host.x86("GenuineIntel", row.family, model);
        const mt::counter_set<> counters;
        CHECK(open_configs(host, row.pmu) == configs{row.reads, row.writes});
        CHECK(host.open_events().size() == 2 * row.controllers);
        const mt::traffic t = mt::measure(counters, [&] {
            tick(host);
            host.count(row.pmu, 0, row.reads, 100);
        });
        CHECK(t.bytes_read() == (100 + row.controllers) * row.bytes);
        CHECK(t.bytes_written() == row.controllers * row.bytes);
        CHECK(t.source() == "mchbar");
        CHECK(t.why().empty());
    }
}

TEST_CASE("Meteor Lake's free-running counters are only an upper bound") {
    fake::kernel host;
    host.intel(0xaa);
    host.add("uncore_imc_free_running", 2, {"", "0"});
    const mt::counter_set<mt::mchbar> counters;
    const mt::traffic t = mt::measure(counters, [&] { tick(host); });
    CHECK(t.bytes_read() == 128);
    CHECK(t.quality() == mt::quality::estimated);
    CHECK_THAT(t.why(), mentions("upper bound"));
}

TEST_CASE("Alder Lake takes bytes and commands from one kind of PMU") {
    fake::kernel host;
    host.intel(0x97);
    host.add("uncore_imc", 2, {"", "0", {{"event", "config:0-7"}}, {}, 5});
    host.add("uncore_imc_free_running", 2, {"", "0"});
    const mt::counter_set<mt::mchbar> counters{with_commands()};
    CHECK(open_configs(host, "uncore_imc_1") == configs{0x22, 0x23, 0x26, 0x27, 0x28});
    CHECK(open_configs(host, "uncore_imc_free_running_0").empty());
}

TEST_CASE("from Meteor Lake on, precharges are a lower bound") {
    fake::kernel host;
    host.intel(0xaa);
    host.add("uncore_imc", 2, {"", "0", {{"event", "config:0-7"}}, {}, 5});
    CHECK_THAT(mt::counter_set<mt::mchbar>{with_commands()}.why(), mentions("only those on a page miss"));
}

TEST_CASE("Ice Lake-SP has eight channels, in numerical order, and falls back to its free-running counters") {
    fake::kernel host;
    host.intel(0x6a);
    const bool taken = GENERATE(false, true);
    host.add("uncore_imc", 12, {"", "0", fake::intel_format, {}, 2});
    host.add("uncore_imc_free_running", 4, {"", "0"});
    mt::options rival;
    rival.custom = taken ? "read=uncore_imc_7/event=1/*1" : "";
    const mt::counter_set<mt::custom> holds_a_counter{rival};
    const mt::counter_set<mt::imc> counters;
    const mt::traffic t = mt::measure(counters, [&] { tick(host); });
    REQUIRE(t.channels().size() == (taken ? 4 : 8));
    CHECK(t.channels().back().name == (taken ? "uncore_imc_free_running_3" : "uncore_imc_10"));
    CHECK(t.channels().back().index == (taken ? 3 : 7));
    CHECK(open_configs(host, "uncore_imc_free_running_0") == (taken ? configs{0x20ff, 0x21ff} : configs{}));
    CHECK(t.why().empty());
}

TEST_CASE("HBM is a tier, and is left out of totals when it is a cache") {
    fake::kernel host;
    const bool phi = GENERATE(false, true);
    host.intel(phi ? 0x57 : 0x8f);
    host.add("uncore_imc", 2, {"", "0"});
    host.add(phi ? "uncore_edc_eclk" : GENERATE("uncore_hbm", "uncore_type_14"), 4, {"", "0"});
    host.add("uncore_edc_uclk", 4, {"", "0"});
    const std::uint64_t hbm_bytes = phi ? 4 * 64 : 4 * 32;
    host.file("/sys/devices/system/node/has_cpu", "0");
    host.file("/sys/devices/system/node/has_memory", "0");
    host.file("/proc/meminfo", "MemTotal:       528000000 kB");
    std::uint64_t expected = 128;
    SECTION("flat") {
        host.file("/sys/devices/system/node/has_memory", "0-1");
        expected += hbm_bytes;
    }
    SECTION("cache") {}
    SECTION("alone") {
        host.file("/proc/meminfo", "MemTotal:       16000000 kB");
        expected = hbm_bytes;
    }
    const mt::counter_set<mt::imc> counters;
    const mt::traffic t = mt::measure(counters, [&] { tick(host); });
    CHECK(t.bytes_read() == expected);
    CHECK(t.only(mt::tier::hbm).bytes_written() == hbm_bytes);
    CHECK(t.why().empty());
}

TEST_CASE("persistent memory is a tier, and in memory mode DRAM is its cache") {
    fake::kernel host;
    host.intel(0x55, 7);
    host.add({"uncore_imc_0", "0"});
    host.file("/sys/bus/nd/devices/nmem0/state", "active");
    const bool memory_mode = GENERATE(false, true);
    host.file("/sys/devices/system/node/has_memory", "0");
    if (memory_mode) host.file("/sys/devices/system/node/node0/memory_side_cache/index1/size", "1");
    const mt::counter_set<mt::imc> counters;
    CHECK(open_configs(host, "uncore_imc_0") == configs{0x0304, 0x0c04, 0xe3, 0xe7});
    const mt::traffic t = mt::measure(counters, [&] {
        tick(host);
        host.count("uncore_imc_0", 0, 0xe3, 9);
    });
    CHECK(t.only(mt::tier::pmem).bytes_read() == 640);
    CHECK(t.only(mt::tier::dram).bytes_read() == 64);
    CHECK(t.bytes_read() == (memory_mode ? 640 : 704));
}

TEST_CASE("sockets follow packages: not their ids, their dies or their NUMA nodes") {
    fake::kernel host;
    host.intel(0x55, 7);
    host.packages({{2364, 0, 3}, {36, 4, 7}});
    host.file("/sys/devices/system/node/has_cpu", "0-5");
    host.add("uncore_imc", 2, {"", "0,2,4,6"});
    const mt::counter_set<mt::imc> counters;
    const mt::traffic t = mt::measure(counters, [&] {
        tick(host);
        host.count("uncore_imc_1", 2, 0x0304, 100);
    });
    CHECK(t.only_socket(0).bytes_read() == 4 * 64);
    CHECK(t.only_socket(1).bytes_read() == 104 * 64);
    CHECK(t.channels().back().socket == 1);
    CHECK(t.channels().back().index == 3);
}

TEST_CASE("opening reads topology per socket, not per CPU") {
    const auto files_opened = [](int cpus) {
        fake::skylake host;
        host.packages({{0, 0, 1}, {1, 2, cpus - 1}});
        const mt::counter_set<mt::imc> counters;
        REQUIRE(counters);
        return host.calls[SYS_openat];
    };
    CHECK(files_opened(384) == files_opened(4));
}

TEST_CASE("a Broadwell-EP run from the field, with channels that do not exist") {
    fake::skylake host;
    host.intel(0x4f);
    const mt::counter_set<mt::imc> counters;
    for (fake::event* each : host.open_events()) each->count = each->pmu == "uncore_imc_5" ? ~std::uint64_t{0} : 0;
    const mt::traffic t = mt::measure(counters, [&] {
        const std::uint64_t lines[4][3] = {{74057437, 78039769, 56723819},
                                           {73906153, 77946725, 56690997},
                                           {72445654, 76506209, 58149089},
                                           {72516984, 76559447, 56858387}};
        for (int channel = 0; channel < 4; ++channel) {
            host.move(0, channel, lines[channel][0], lines[channel][1]);
            host.move(1, channel, lines[channel][2], 0);
        }
    });
    CHECK(t.only_socket(0).bytes_read() == 18'747'278'592);
    CHECK(t.only_socket(0).bytes_written() == 19'779'337'600);
    CHECK(t.only_socket(1).bytes_read() == 14'619'026'688);
}

TEST_CASE("a CPU newer than the tables is estimated from the kernel's events, or points to custom") {
    fake::kernel host;
    host.x86("GenuineIntel", 19, 0x77);
    const auto [name, events, counted] = GENERATE(table<std::string, fake::text_by_name, std::uint64_t>({
        {"uncore_imc_0", {{"cas_count_read", "event=9,umask=1"}, {"cas_count_write", "event=9,umask=2"}}, 64},
        {"uncore_imc_0",
         {{"cas_count_read_sch0", "event=1"},
          {"cas_count_write_sch0", "event=2"},
          {"cas_count_read_sch1", "event=3"},
          {"cas_count_write_sch1", "event=4"}},
         128},
        {"uncore_imc_free_running_0",
         {{"data_read", "event=0xff,umask=0x20"}, {"data_write", "event=0xff,umask=0x30"}},
         64},
        {"uncore_imc_0", {}, 0},
    }));
    host.add({name, "0", fake::intel_format, events});
    const mt::counter_set<> counters;
    const mt::traffic t = mt::measure(counters, [&] { tick(host); });
    CHECK(t.bytes_read().value_or(0) == counted);
    CHECK(t.quality() == (counted != 0 ? mt::quality::estimated : mt::quality::unavailable));
    CHECK_THAT(t.why(), mentions(counted != 0 ? "newer than the library's tables" : "MEMTRAFFIC_CUSTOM"));
    CHECK_THAT(t.why(), mentions("family 0x13 model 0x77"));
}

TEST_CASE("every way to have no counters says what to type next") {
    fake::kernel host;
    host.intel(0x55);
    std::vector<std::string> expected;
    const auto deny = [&](int error) {
        host.add({"uncore_imc_0", "0"});
        host.intercept = [error](long number, fake::arguments&) {
            return number == SYS_perf_event_open ? std::optional<long>{-error} : std::nullopt;
        };
    };
    SECTION("virtual machine") {
        host.x86("GenuineIntel", 6, 0x55, 4, "fpu hypervisor sse");
        expected = {"virtual machine without these counters", "memtraffic::simulate"};
    }
    SECTION("driver not loaded") { expected = {"ENOENT", "modprobe intel_uncore"}; }
    SECTION("driver without a memory PMU") {
        host.add({"uncore_arb", "0"});
        host.add("uncore_cbox", 4, {"", "0"});
        expected = {"this kernel has no memory PMU for this CPU"};
    }
    SECTION("sysfs hidden in a container") {
        host.remove("/sys/bus");
        host.file("/.dockerenv", "");
        expected = {"container", "/sys"};
    }
    SECTION("paranoid") {
        deny(EACCES);
        host.file("/proc/sys/kernel/perf_event_paranoid", "2");
        host.link("/proc/self/exe", "/opt/it's $here/app");
        expected = {"EACCES", "sysctl kernel.perf_event_paranoid=0", R"(cap_perfmon+ep '/opt/it'\''s $here/app')"};
    }
    SECTION("seccomp in a container") {
        deny(EPERM);
        host.file("/run/.containerenv", "");
        expected = {"EPERM", "--cap-add PERFMON"};
    }
    SECTION("too few descriptors") {
        deny(EMFILE);
        expected = {"EMFILE", "ulimit -n"};
    }
    SECTION("a format that would drop bits") {
        host.add({"uncore_imc_0", "0", {{"event", "config:0-7"}, {"umask", "config:8-9"}}});
        expected = {"would drop bits of 0xc"};
    }
    SECTION("another vendor") {
        host.x86("AuthenticAMD", 25, 1);
        expected = {"Intel server", "AMD family 0x19"};
    }
    const mt::counter_set<mt::imc> counters;
    CHECK_FALSE(counters);
    CHECK(host.calls[SYS_perf_event_open] <= 1);
    for (const std::string& part : expected) CHECK_THAT(counters.why(), mentions(part));
}
