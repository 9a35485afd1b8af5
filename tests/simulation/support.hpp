// Arrays, and a comparison of a region's bytes with the expected ones.
#pragma once

#include <memtraffic/memtraffic.hpp>
#include <memtraffic/simulation/model.hpp>
#include <memtraffic/simulation/unobserved.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "catch.hpp"

namespace mt = memtraffic;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

// Page-aligned, zeroed, and in no thread's simulated cache.
template <class T>
class cold_array {
public:
    explicit cold_array(std::size_t bytes) : size_{bytes / sizeof(T)}, data_{new (alignment) T[size_]()} { flush(); }

    void flush() const { mt::detail::simulation::flush(data(), size_ * sizeof(T)); }
    [[nodiscard]] T* data() const { return data_.get(); }
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    static constexpr std::align_val_t alignment{4096};
    struct release {
        void operator()(T* data) const { ::operator delete[](data, alignment); }
    };

    std::size_t size_;
    std::unique_ptr<T, release> data_;
};

template <class T>
void keep(const T& value) {
    __asm__ volatile("" : : "r"(&value) : "memory");
}

inline void read_all(const double* data, std::size_t size) {
    double sum = 0;
    for (std::size_t i = 0; i < size; ++i) sum += data[i];
    keep(sum);
}

inline void write_all(double* data, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) data[i] = static_cast<double>(i);
    keep(data);
}

// The slack is for the stack and the lambda's captures.
inline void check_bytes(const mt::traffic& t, std::size_t read, std::size_t written, std::size_t slack = 1024) {
    INFO(t.why());
    REQUIRE(t.bytes_total().has_value());
    CHECK(t.bytes_read().value() + slack >= read);
    CHECK(t.bytes_read().value() <= read + slack);
    CHECK(t.bytes_written().value() + slack >= written);
    CHECK(t.bytes_written().value() <= written + slack);
}
