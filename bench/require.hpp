// A benchmark that did not do its work must not give a figure.
#pragma once

#include <stdexcept>
#include <string>

namespace bench {

inline void require(bool holds, const std::string& what) {
    if (!holds) throw std::runtime_error{what};
}

}  // namespace bench
