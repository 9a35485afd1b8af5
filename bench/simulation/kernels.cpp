// Runs one of ten kernels twice and reports on the second pass: its processor time and, in a simulated build, its
// bytes.
#if defined(MEMTRAFFIC_SIMULATE)
#include <memtraffic/memtraffic.hpp>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>

namespace {

using kernel = std::function<void()>;

// Never freed: a process runs one kernel.
template <class T>
T* filled(std::size_t count, T value) {
    T* data = new T[count];
    std::fill(data, data + count, value);
    return data;
}

std::uint64_t next_random(std::uint64_t& state) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 33U;
}

kernel scale(std::size_t n) {
    return [n, a = filled(n, 1.0), b = filled(n, 2.0)] {
        for (std::size_t i = 0; i < n; ++i) a[i] = 3.0 * b[i];
    };
}

kernel triad(std::size_t n) {
    return [n, a = filled(n, 1.0), b = filled(n, 2.0), c = filled(n, 3.0)] {
        for (std::size_t i = 0; i < n; ++i) a[i] = b[i] + 3.0 * c[i];
    };
}

kernel daxpy(std::size_t n) {
    return [n, x = filled(n, 1.0), y = filled(n, 2.0)] {
        for (std::size_t i = 0; i < n; ++i) y[i] += 3.0 * x[i];
    };
}

kernel jacobi(std::size_t rows, std::size_t width) {
    return [rows, width, in = filled(rows * width, 1.0), out = filled(rows * width, 0.0)] {
        for (std::size_t row = 1; row + 1 < rows; ++row) {
            for (std::size_t i = row * width + 1; i + 1 < (row + 1) * width; ++i) {
                out[i] = 0.25 * (in[i - width] + in[i - 1] + in[i + 1] + in[i + width]);
            }
        }
    };
}

kernel transpose(std::size_t rows, std::size_t columns, std::size_t block) {
    return [rows, columns, block, in = filled(rows * columns, 1.0), out = filled(rows * columns, 0.0)] {
        for (std::size_t first = 0; first < columns; first += block) {
            const std::size_t last = std::min(first + block, columns);
            for (std::size_t i = 0; i < rows; ++i) {
                for (std::size_t j = first; j < last; ++j) out[j * rows + i] = in[i * columns + j];
            }
        }
    };
}

kernel random_update(std::size_t n) {
    return [n, table = filled<std::uint64_t>(n, 1)] {
        std::uint64_t state = 1;
        for (std::size_t i = 0; i < n; ++i) table[next_random(state) * n >> 31U] += i;
    };
}

kernel matmul(std::size_t n) {
    return [n, a = filled(n * n, 1.0), b = filled(n * n, 2.0), c = filled(n * n, 0.0)] {
        for (std::size_t i = 0; i < n; ++i) {
            for (std::size_t k = 0; k < n; ++k) {
                const double factor = a[i * n + k];
                for (std::size_t j = 0; j < n; ++j) c[i * n + j] += factor * b[k * n + j];
            }
        }
    };
}

kernel sort(std::size_t n) {
    return [n, keys = filled<std::uint64_t>(n, 0)] {
        std::uint64_t state = 1;
        for (std::size_t i = 0; i < n; ++i) keys[i] = next_random(state);
        std::sort(keys, keys + n);
    };
}

// `n` is the number of elements in a large array.
kernel named(const std::string& name, std::size_t n) {
    if (name == "scale") return scale(n);
    if (name == "triad") return triad(n);
    if (name == "daxpy") return daxpy(n);
    if (name == "jacobi-narrow") return jacobi(n / 2'000, 2'000);
    if (name == "jacobi-wide") return jacobi(n / 200'000, 200'000);
    if (name == "transpose-naive") return transpose(n / 100'000, 100'000, 100'000);
    if (name == "transpose-blocked") return transpose(n / 100'000, 100'000, 64);
    if (name == "transpose-aliased") return transpose(2'048, n / 2'048, n / 2'048);
    if (name == "random-update") return random_update(n);
    if (name == "matmul") return matmul(200);
    if (name == "sort") return sort(n / 4);
    return {};
}

double thread_seconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

// Callgrind collects inside this function.
extern "C" __attribute__((noinline)) double measured_pass(const kernel& run) {
    const double start = thread_seconds();
    run();
    return thread_seconds() - start;
}

int main(int argc, char** argv) {
    const kernel run = argc == 3 ? named(argv[1], std::strtoul(argv[2], nullptr, 10)) : kernel{};
    if (!run) {
        std::puts("usage: kernels NAME ELEMENTS");
        return 2;
    }
    run();
#if defined(MEMTRAFFIC_SIMULATE)
    double seconds = 0;
    const memtraffic::traffic t = memtraffic::measure<memtraffic::simulated>([&] { seconds = measured_pass(run); });
    if (!t.bytes_total()) {
        std::puts(t.why().c_str());
        return 1;
    }
    // Callgrind counts a write when the dirty line leaves the cache.
    std::printf("%.6f %s %s\n", seconds, std::to_string(t.bytes_read().value()).c_str(),
                std::to_string(t.count("evicted").value() * 64).c_str());
#else
    std::printf("%.6f\n", measured_pass(run));
#endif
}
