// The floor for plain reads: perf events that are read, and nothing else.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "require.hpp"

namespace bench {

struct lines {
    std::uint64_t read = 0;
    std::uint64_t written = 0;
};

inline std::uint32_t pmu_type(const std::string& name) {
    std::uint32_t type = 0;
    require(bool{std::ifstream{"/sys/bus/event_source/devices/" + name + "/type"} >> type}, "there is no PMU " + name);
    return type;
}

/// One read() per channel if `Grouped`; otherwise one per counter, as PAPI reads uncore events.
template <bool Grouped>
class bare_reads {
public:
    bare_reads() = default;
    bare_reads(const bare_reads&) = delete;
    bare_reads& operator=(const bare_reads&) = delete;
    ~bare_reads() {
        for (const channel& each : channels_) close(each.writes), close(each.reads);
    }

    void add_channel(const std::string& pmu, int cpu, std::uint64_t read_event, std::uint64_t write_event) {
        const int leader = open(pmu, cpu, read_event, -1);
        channels_.push_back({leader, open(pmu, cpu, write_event, Grouped ? leader : -1)});
    }

    [[nodiscard]] lines snapshot() const {
        lines sum;
        for (const channel& each : channels_) {
            std::uint64_t reply[3];
            const bool whole = Grouped ? read(each.reads, reply, sizeof reply) == sizeof reply
                                       : read(each.reads, &reply[1], 8) == 8 && read(each.writes, &reply[2], 8) == 8;
            if (!whole) throw std::runtime_error{"a read failed"};
            sum.read += reply[1];
            sum.written += reply[2];
        }
        return sum;
    }

    template <class Work>
    lines measure(Work work) const {
        const lines before = snapshot();
        work();
        const lines after = snapshot();
        return {after.read - before.read, after.written - before.written};
    }

private:
    struct channel {
        int reads, writes;
    };

    static int open(const std::string& pmu, int cpu, std::uint64_t event, int leader) {
        perf_event_attr attributes{};
        attributes.size = sizeof attributes;
        attributes.type = pmu_type(pmu);
        attributes.config = event;
        attributes.read_format = Grouped ? PERF_FORMAT_GROUP : 0;
        const long descriptor = syscall(SYS_perf_event_open, &attributes, -1, cpu, leader, 0);
        require(descriptor >= 0, "cannot open " + pmu + "; run as root");
        return static_cast<int>(descriptor);
    }

    std::vector<channel> channels_;
};

}  // namespace bench
