// Prints bytes read and written: of a plugin's `scale` over 8 MiB, or else of a pass that only just overflows the
// cache.
#include <memtraffic/memtraffic.hpp>

#include <cstddef>
#include <iostream>
#include <vector>

#if !defined(STATIC_PROGRAM)
#include <dlfcn.h>
#endif

namespace {

constexpr std::size_t doubles_per_kibibyte = 128;
double in_image[1000 * doubles_per_kibibyte];

template <class Array>
void increment(Array& array) {
    for (double& element : array) element += 1;
    MEMTRAFFIC_ESCAPE(&array[0]);
}

// The kernel places static data, the heap and mappings at random distances, which a plain modulo index would show.
memtraffic::traffic near_capacity() {
    std::vector<double> on_heap(100 * doubles_per_kibibyte);
    std::vector<double> mapped(1300 * doubles_per_kibibyte);
    std::vector<double> mapped_too(1800 * doubles_per_kibibyte);
    const auto pass = [&] {
        increment(in_image);
        increment(on_heap);
        increment(mapped);
        increment(mapped_too);
    };
    pass();
    return memtraffic::measure(pass);
}

memtraffic::traffic in_plugin([[maybe_unused]] const char* path) {
#if defined(STATIC_PROGRAM)
    return {};
#else
    void* plugin = dlopen(path, RTLD_NOW);
    if (plugin == nullptr) std::cerr << dlerror() << '\n';
    const auto scale = reinterpret_cast<void (*)(double*, int)>(dlsym(plugin, "scale"));
    if (scale == nullptr) return {};
    std::vector<double> data(8192 * doubles_per_kibibyte);
    auto t = memtraffic::measure([&] { scale(data.data(), static_cast<int>(data.size())); });
    dlclose(plugin);
    return t;
#endif
}

}  // namespace

int main(int argc, char** argv) {
    const memtraffic::traffic t = argc > 1 ? in_plugin(argv[1]) : near_capacity();
    if (t.bytes_total()) {
        std::cout << t.bytes_read() << ' ' << t.bytes_written() << '\n';
    } else {
        std::cout << t.why() << '\n';
    }
}
