// The command, Ctrl-C and console of watch, on Windows.
#pragma once

#if !defined(NOMINMAX)
#define NOMINMAX
#endif
#include <windows.h>

#include <chrono>
#include <string>
#include <system_error>
#include <vector>

#include "watch_system.hpp"

namespace watch {

class system {
public:
    system() {
        SetConsoleCtrlHandler([](DWORD kind) -> BOOL { return kind <= CTRL_BREAK_EVENT && SetEvent(interrupted_); },
                              TRUE);
        if (GetConsoleMode(output_, &mode_)) {
            is_console_ = SetConsoleMode(output_, mode_ | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
        }
    }
    system(const system&) = delete;
    system& operator=(const system&) = delete;
    ~system() {
        if (is_console_) SetConsoleMode(output_, mode_);
    }

    [[nodiscard]] terminal_size terminal() const {
        CONSOLE_SCREEN_BUFFER_INFO screen{};
        if (!is_console_ || !GetConsoleScreenBufferInfo(output_, &screen)) return {};
        return {static_cast<std::size_t>(screen.srWindow.Bottom - screen.srWindow.Top + 1),
                static_cast<std::size_t>(screen.srWindow.Right - screen.srWindow.Left + 1)};
    }

    std::error_code start(const std::vector<std::string>& command) {
        std::string line;
        for (const std::string& word : command) line += (line.empty() ? "" : " ") + as_argument(word);
        STARTUPINFOA startup{};
        startup.cb = sizeof startup;
        startup.dwFlags = STARTF_USESTDHANDLES;
        startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
        startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
        startup.hStdOutput = is_console_ ? output_ : startup.hStdError;
        PROCESS_INFORMATION process{};
        if (!CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup, &process)) {
            const DWORD error = GetLastError();
            const bool missing = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
            return missing ? make_error_code(std::errc::no_such_file_or_directory)
                           : std::error_code{static_cast<int>(error), std::system_category()};
        }
        CloseHandle(process.hThread);
        child_ = process.hProcess;
        return {};
    }

    [[nodiscard]] bool has_command() const { return child_ != nullptr; }

    wakeup wait_until(std::chrono::steady_clock::time_point deadline) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        const DWORD state = WaitForSingleObject(has_command() ? child_ : interrupted_,
                                                left.count() > 0 ? static_cast<DWORD>(left.count()) : 0);
        return state == WAIT_TIMEOUT ? wakeup::deadline : wakeup::end;
    }

    static void suspend() {}

    int finish() {
        DWORD status = 0;
        if (!has_command()) return 0;
        WaitForSingleObject(child_, INFINITE);
        GetExitCodeProcess(child_, &status);
        CloseHandle(child_);
        return static_cast<int>(status);
    }

private:
    /// The C runtime splits the line again. Backslashes are special to it only before a quote.
    static std::string as_argument(const std::string& word) {
        if (!word.empty() && word.find_first_of(" \t\n\"") == std::string::npos) return word;
        std::string text = "\"";
        std::size_t backslashes = 0;
        for (const char letter : word) {
            if (letter == '"') text.append(backslashes + 1, '\\');
            backslashes = letter == '\\' ? backslashes + 1 : 0;
            text += letter;
        }
        return text.append(backslashes, '\\') + '"';
    }

    static inline const HANDLE interrupted_ = CreateEventA(nullptr, TRUE, FALSE, nullptr);
    HANDLE output_ = GetStdHandle(STD_OUTPUT_HANDLE);
    HANDLE child_ = nullptr;
    DWORD mode_ = 0;
    bool is_console_ = false;
};

}  // namespace watch
