// The command line of watch.
#pragma once

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <string>
#include <vector>

namespace watch {

inline constexpr const char* usage =
    "usage: watch [-i INTERVAL] [-n LAPS] [-- COMMAND [ARGUMENT...]]\n"
    "Shows the whole machine's memory bandwidth per tier, socket and channel:\n"
    "a live table on a terminal, and CSV in a pipe or file.\n"
    "\n"
    "  -i, --interval INTERVAL  such as 100ms, 0.5s or 2min; the default is 1s\n"
    "  -n, --laps LAPS          stop after this many intervals\n"
    "  COMMAND                  stop when it ends, and exit with its status. With CSV,\n"
    "                           its output goes to standard error\n"
    "\n"
    "MEMTRAFFIC_SOURCE and the other settings choose the counters.\n";

struct arguments {
    std::chrono::nanoseconds interval = std::chrono::seconds{1};
    long long laps = 0;  ///< 0 for no limit.
    std::vector<std::string> command;
    bool help = false;
    std::string error;
};

/// The seconds in a unit, or 0 if it is none.
inline double seconds_in(std::string unit) {
    static constexpr struct {
        const char* names;
        double seconds;
    } units[] = {{" us usec microsecond microseconds ", 1e-6},
                 {" ms msec msecs millisecond milliseconds ", 1e-3},
                 {" s sec secs second seconds ", 1},
                 {" m min mins minute minutes ", 60},
                 {" h hour hours ", 3600}};
    for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    for (const auto& known : units) {
        if (unit.find(' ') == std::string::npos && std::string{known.names}.find(' ' + unit + ' ') != std::string::npos)
            return known.seconds;
    }
    return 0;
}

inline std::string trimmed(const std::string& text) {
    const std::size_t first = text.find_first_not_of(" \t");
    return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

/// Returns what is wrong with it, if anything.
inline std::string parse_interval(const std::string& text, std::chrono::nanoseconds& interval) {
    const std::string number = text.substr(0, text.find_first_not_of("0123456789."));
    const std::string unit = trimmed(text.substr(number.size()));
    char* end = nullptr;
    const double amount = std::strtod(number.c_str(), &end);
    if (number.empty() || *end != '\0') return "needs a positive number and a unit, such as 100ms or 0.5s";
    if (unit.empty()) return "needs a unit: " + number + "ms or " + number + "s?";
    if (unit[0] == ',') return "has a comma: use a point for decimals, and nothing for thousands";
    if (seconds_in(unit) == 0) return "has an unknown unit: use ms, s, min or h";
    const double seconds = amount * seconds_in(unit);
    if (seconds < 0.000'999'999 || seconds > 86'400) return "must be between 1ms and 24h";
    interval = std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>{seconds});
    return "";
}

inline std::string parse_laps(const std::string& text, long long& laps) {
    const bool digits = text.size() < 16 && text.find_first_not_of("0123456789") == std::string::npos;
    laps = digits ? std::strtoll(text.c_str(), nullptr, 10) : 0;
    return laps > 0 ? "" : "must be a whole number from 1 up";
}

inline arguments parse(const std::vector<std::string>& words) {
    arguments given;
    auto next = words.begin();
    while (next != words.end() && given.error.empty() && !next->empty() && next->front() == '-') {
        const std::string& word = *next++;
        if (word == "--") {
            if (next == words.end()) given.error = "no command follows '--'";
            break;
        }
        if (word == "-h" || word == "--help") return given.help = true, given;
        const std::size_t length =
            word.rfind("--", 0) == 0 ? std::min(word.find('='), word.size()) : std::min<std::size_t>(2, word.size());
        const std::string name = word.substr(0, length);
        const bool is_interval = name == "-i" || name == "--interval";
        if (!is_interval && name != "-n" && name != "--laps")
            return given.error = "unknown option '" + word + "'", given;
        const bool attached = length < word.size();
        if (!attached && (next == words.end() || *next == "--")) return given.error = name + " needs a value", given;
        std::string value = trimmed(attached ? word.substr(length + (word[length] == '=' ? 1 : 0)) : *next++);
        // `-i 1 s`, without quotes.
        const bool bare = value.find_first_not_of("0123456789.") == std::string::npos;
        if (is_interval && bare && next != words.end() && seconds_in(*next) != 0) value += ' ' + *next++;
        const std::string problem = is_interval ? parse_interval(value, given.interval) : parse_laps(value, given.laps);
        if (!problem.empty())
            given.error.append(is_interval ? "the interval '" : "the number of laps '")
                .append(value)
                .append("' ")
                .append(problem);
    }
    given.command.assign(next, words.end());
    if (given.error.empty() && given.laps != 0 && !given.command.empty())
        given.error = "give -n or a command, not both";
    return given;
}

}  // namespace watch
