// Writing reports. Calls that can fail return -errno.
//
//   process_id(), working_directory()
//   write_error_stream(text)
//   replace_file(path, text)   whole or not at all
//   hold_file(path)            until the process ends
//   is_held(path)              by any copy of the library
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "os.hpp"

#if defined(_WIN32)
#include <direct.h>
#include <process.h>
#else
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace memtraffic::detail::os {

#if defined(_WIN32)

inline long process_id() noexcept { return ::_getpid(); }

MEMTRAFFIC_COLD inline std::string working_directory() {
    char path[4096];
    return ::_getcwd(path, sizeof path) != nullptr ? path : "";
}

constexpr bool is_absolute(std::string_view path) noexcept {
    return path.find_first_of("/\\") == 0 || path.find(':') == 1;
}

inline void hold_file(const std::string& path) noexcept { static_cast<void>(std::fopen(path.c_str(), "rb")); }

/// Windows does not rename a file that is open.
inline bool is_held(const std::string& path) noexcept {
    return std::rename(path.c_str(), path.c_str()) != 0 && errno == EACCES;
}

#else

inline long process_id() noexcept { return ::getpid(); }

MEMTRAFFIC_COLD inline std::string working_directory() {
    char path[4096];
    return ::getcwd(path, sizeof path) != nullptr ? path : "";
}

constexpr bool is_absolute(std::string_view path) noexcept { return starts_with(path, "/"); }

/// The descriptor, or -errno.
MEMTRAFFIC_COLD inline int lock_file(const std::string& path) noexcept {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return -ENOENT;
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return -errno;
    if (::flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
    const int error = errno;
    ::close(descriptor);
    return -error;
}

inline void hold_file(const std::string& path) noexcept { lock_file(path); }

inline bool is_held(const std::string& path) noexcept {
    const int descriptor = lock_file(path);
    if (descriptor >= 0) ::close(descriptor);
    return descriptor == -EWOULDBLOCK;
}

#endif

inline void write_error_stream(std::string_view text) noexcept {
    std::fwrite(text.data(), 1, text.size(), stderr);
    std::fflush(stderr);
}

MEMTRAFFIC_COLD inline std::string draft_name(const std::string& path) {
    return concat({path, ".", process_id(), "-", reinterpret_cast<std::uintptr_t>(&path) % 999'983, ".tmp"});
}

#if defined(__linux__)

MEMTRAFFIC_COLD inline long write_all(const file& target, std::string_view text) noexcept {
    if (target.descriptor() < 0) return target.descriptor();
    while (!text.empty()) {
        const long size = call(SYS_write, target.descriptor(), text.data(), text.size());
        if (size <= 0 && size != -EINTR) return size < 0 ? size : -EIO;
        if (size > 0) text.remove_prefix(static_cast<std::size_t>(size));
    }
    return 0;
}

/// Follows links and keeps the file's permissions. A device or pipe is written in place.
MEMTRAFFIC_COLD inline long replace_file(std::string path, std::string_view text) {
    struct stat old {};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    if (!exists && errno == ELOOP) return -ELOOP;
    if (exists && !S_ISREG(old.st_mode)) return write_all(file{path, O_WRONLY}, text);
    if (exists && ::access(path.c_str(), W_OK) != 0) return -errno;
    std::string target;
    for (int links = 0; links < 40 && read_link(path, target) == 0; ++links) {
        path = is_absolute(target) ? target : path.substr(0, path.rfind('/') + 1) + target;
    }
    const std::string temporary = draft_name(path);
    const file draft{temporary, O_WRONLY | O_CREAT | O_EXCL, exists ? 0600 : 0666};
    if (draft.descriptor() < 0) return draft.descriptor();
    if (exists) call(SYS_fchmod, draft.descriptor(), old.st_mode & 0777U);
    long error = write_all(draft, text);
    // Network file systems report a full disk or quota only now.
    if (error == 0 && (error = call(SYS_fdatasync, draft.descriptor())) == -EINVAL) error = 0;
    if (error == 0 && std::rename(temporary.c_str(), path.c_str()) != 0) error = -errno;
    if (error != 0) std::remove(temporary.c_str());
    return error;
}

#else

MEMTRAFFIC_COLD inline long replace_file(const std::string& path, std::string_view text) {
    const std::string temporary = draft_name(path);
    std::FILE* draft = std::fopen(temporary.c_str(), "wb");
    if (draft == nullptr) return -errno;
    bool done = std::fwrite(text.data(), 1, text.size(), draft) == text.size();
    done = std::fclose(draft) == 0 && done;
#if defined(_WIN32)
    // Here `rename` does not replace, so the old file steps aside until the new one is in place.
    const std::string aside = temporary + ".old";
    const bool replaces = done && std::rename(path.c_str(), aside.c_str()) == 0;
#endif
    done = done && std::rename(temporary.c_str(), path.c_str()) == 0;
    const long error = done ? 0 : errno != 0 ? -errno : -EIO;
#if defined(_WIN32)
    if (replaces) done ? std::remove(aside.c_str()) : std::rename(aside.c_str(), path.c_str());
#endif
    if (!done) std::remove(temporary.c_str());
    return error;
}

#endif

}  // namespace memtraffic::detail::os
