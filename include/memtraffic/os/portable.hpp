// Any other system: a clock and the environment, and no sysfs.
#pragma once

#if !defined(__linux__)

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

namespace memtraffic::detail::os {

inline constexpr const char* name = "this operating system";

inline std::uint64_t now() noexcept {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<std::uint64_t>(std::chrono::duration_cast<std::chrono::nanoseconds>(time).count());
}

inline int current_cpu() noexcept { return -1; }
inline const char* environment(const char* variable) noexcept { return std::getenv(variable); }
inline long read_file(const std::string&, std::string&, std::size_t) { return -ENOENT; }
inline long list_directory(const std::string&, std::vector<std::string>&) { return -ENOENT; }
inline long read_link(const std::string&, std::string&) { return -ENOENT; }
inline long on_fork(void (*)(), void (*)(), void (*)()) noexcept { return 0; }
inline long start_thread(void* (*)(void*)) noexcept { return -ENOSYS; }
inline void sleep_for(std::uint64_t) noexcept {}
inline void pin_module(const void*) noexcept {}

}  // namespace memtraffic::detail::os

#endif
