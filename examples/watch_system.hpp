// What watch needs of the system. watch_posix.hpp and watch_windows.hpp each define a `system` with:
//   terminal()        the size of the terminal on standard output; 0 rows if there is none
//   start(command)    runs it; where the output is CSV, with its output on standard error
//   wait_until(time)  or until something happens. While there is a command, Ctrl-C is the command's to act on
//   suspend()         stops as Ctrl-Z would
//   finish()          waits for the command, and returns the status to exit with
#pragma once

#include <cstddef>

namespace watch {

struct terminal_size {
    std::size_t rows = 0;
    std::size_t columns = 0;
};

enum class wakeup { deadline, suspend, end };

}  // namespace watch
