// Memory bandwidth per tier, socket and channel over time: lap() in a loop. docs/check.md is its manual.
#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memtraffic/memtraffic.hpp>
#include <string>
#include <system_error>

#include "watch_arguments.hpp"
#include "watch_output.hpp"
#if defined(_WIN32)
#include "watch_windows.hpp"
#else
#include "watch_posix.hpp"
#endif

namespace mt = memtraffic;

namespace {

bool print(const std::string& text) {
    return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
}

void complain(const std::string& text) { std::fprintf(stderr, "watch: %s\n", text.c_str()); }

/// Until the command ends, or without one until Ctrl-C, the last lap or the end of the pipe. False if output was lost.
bool show_laps(mt::region<>& marker, const watch::arguments& given, watch::system& system) {
    using clock = std::chrono::steady_clock;
    const bool on_terminal = system.terminal().rows != 0;
    watch::footer footer;
    double seconds = 0;
    int error = on_terminal || print(watch::csv_header) ? 0 : errno;
    auto deadline = clock::now();
    for (long long lap = 1; error == 0; ++lap) {
        deadline = std::max(deadline + given.interval, clock::now() + given.interval / 2);
        const watch::wakeup reason = system.wait_until(deadline);
        const mt::traffic t = marker.lap();
        seconds += t.seconds();
        if (!print(on_terminal ? footer.draw(t, seconds, system.terminal(), system.has_command())
                               : watch::csv(t, seconds)))
            error = errno;
        if (reason == watch::wakeup::end || lap == given.laps) break;
        if (reason == watch::wakeup::suspend) {
            print(footer.remove());
            system.suspend();
            deadline = clock::now();
        }
    }
    const mt::traffic whole = marker.stop();
    if (on_terminal) print(footer.remove() + '\n' + watch::summary(whole));
    if (!whole.why().empty()) complain(whole.why());
    if (error != 0 && error != EPIPE) complain("cannot write the output: " + std::generic_category().message(error));
    return error == 0 || error == EPIPE;
}

}  // namespace

int main(int argc, char** argv) {
    const watch::arguments given = watch::parse({argv + 1, argv + argc});
    if (given.help) return print(watch::usage) ? 0 : 1;
    if (!given.error.empty()) return complain(given.error + "\nTry 'watch --help'."), 2;

    // A narrower source would count this program, and not the machine or the command.
    mt::options options;
    if (options.scope == mt::scope::process || options.scope == mt::scope::thread) {
        return complain("it counts the whole machine, so MEMTRAFFIC_SCOPE must be system or socket"), 2;
    }
    if (!options.scope) options.scope = mt::scope::system;
    const mt::counter_set<> counters{options};
    if (!counters) complain("nothing can count this machine's memory traffic:\n" + counters.why());
    if (!counters && given.command.empty()) return 1;

    watch::system system;
    mt::region marker{counters};
    if (!given.command.empty()) {
        if (const std::error_code error = system.start(given.command)) {
            complain("cannot run '" + given.command[0] + "': " + error.message());
            return error == std::errc::no_such_file_or_directory ? 127 : 126;
        }
    }
    const bool complete = !counters || show_laps(marker, given, system);
    const int status = system.finish();
    return status != 0 || complete ? status : 1;
}
