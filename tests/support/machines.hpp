// Fake machines that many tests need.
#pragma once

#include <cstdint>
#include <string>

#include "fake_kernel.hpp"

namespace fake {

/// Skylake-SP: CPUs 0 and 1 on socket 0, 2 and 3 on socket 1.
class skylake : public kernel {
public:
    explicit skylake(int channels = 6) {
        intel(0x55, 4);
        packages({{0, 0, 1}, {1, 2, 3}});
        add("uncore_imc", channels, {"", "0,2"});
    }

    /// Moves 64-byte lines.
    void move(int socket, int channel, std::uint64_t read, std::uint64_t written) {
        count("uncore_imc_" + std::to_string(channel), 2 * socket, 0x0304, read);
        count("uncore_imc_" + std::to_string(channel), 2 * socket, 0x0c04, written);
    }
};

}  // namespace fake
