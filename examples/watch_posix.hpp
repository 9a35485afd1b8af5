// The command, signals and terminal of watch, on Linux and macOS.
#pragma once

#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>
#include <system_error>
#include <vector>

#include "watch_system.hpp"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has no header for it.

namespace watch {

class system {
public:
    // Signals stay blocked outside `wait_until`, so none slips in between a test and the wait.
    system() {
        struct sigaction action {};
        action.sa_sigaction = &note;
        action.sa_flags = SA_SIGINFO | SA_NOCLDSTOP;
        sigset_t caught;
        sigemptyset(&caught);
        for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGPIPE, SIGCHLD}) {
            struct sigaction inherited {};
            sigaction(number, nullptr, &inherited);
            if (inherited.sa_handler == SIG_IGN && number != SIGCHLD) continue;
            sigaction(number, &action, nullptr);
            sigaddset(&caught, number);
        }
        pthread_sigmask(SIG_BLOCK, &caught, &original_mask_);
    }

    static terminal_size terminal() {
        const char* kind = std::getenv("TERM");
        winsize size{};
        if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string{kind} == "dumb")) return {};
        return size.ws_row != 0 && size.ws_col != 0 ? terminal_size{size.ws_row, size.ws_col} : terminal_size{24, 80};
    }

    std::error_code start(std::vector<std::string> command) {
        std::vector<char*> words(command.size() + 1, nullptr);
        for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigmask(&attributes, &original_mask_);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        if (terminal().rows == 0) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
        const int error = posix_spawnp(&child_, words[0], &actions, &attributes, words.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        posix_spawnattr_destroy(&attributes);
        return {error, std::generic_category()};
    }

    [[nodiscard]] bool has_command() const { return child_ != 0; }

    wakeup wait_until(std::chrono::steady_clock::time_point deadline) {
        sigset_t mask = original_mask_;
        sigdelset(&mask, SIGCHLD);
        for (bool waited = false;; waited = true) {
            if (int status = 0; child_ != 0 && waitpid(child_, &status, WNOHANG) == child_) {
                status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
                child_ = 0;
                return wakeup::end;
            }
            const int number = ending_;
            ending_ = 0;
            if (number != 0 && child_ == 0) return status_ = number == SIGINT ? 0 : 128 + number, wakeup::end;
            // The terminal signals the command itself, but kill(1) does not.
            if (number != 0 && from_process_ != 0) kill(child_, number);
            if (suspending_ != 0) return suspending_ = 0, wakeup::suspend;
            const long long left = std::chrono::nanoseconds{deadline - std::chrono::steady_clock::now()}.count();
            if (left <= 0 && waited) return wakeup::deadline;
            const timespec pause{static_cast<time_t>(left / 1'000'000'000), static_cast<long>(left % 1'000'000'000)};
            const timespec none{};
            pselect(0, nullptr, nullptr, nullptr, left > 0 ? &pause : &none, &mask);
        }
    }

    static void suspend() { raise(SIGSTOP); }

    int finish() {
        while (child_ != 0) {
            if (wait_until(std::chrono::steady_clock::now() + std::chrono::hours{1}) == wakeup::suspend) suspend();
        }
        return status_;
    }

private:
    static void note(int number, siginfo_t* origin, void* /*context*/) {
        if (number == SIGTSTP) suspending_ = 1;
        if (number == SIGTSTP || number == SIGCHLD || number == SIGPIPE) return;
        ending_ = number;
        from_process_ = origin->si_code == SI_USER ? 1 : 0;
    }

    static inline volatile std::sig_atomic_t ending_ = 0;
    static inline volatile std::sig_atomic_t from_process_ = 0;
    static inline volatile std::sig_atomic_t suspending_ = 0;
    sigset_t original_mask_{};
    pid_t child_ = 0;
    int status_ = 0;
};

}  // namespace watch
