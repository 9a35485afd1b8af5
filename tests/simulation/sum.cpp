// Built under several names: instrumented or not, static or shared.
#include <cstddef>

extern "C" __attribute__((visibility("default"))) double SUM(const double* data, std::size_t size) {
    double sum = 0;
    for (std::size_t i = 0; i < size; ++i) sum += data[i];
    return sum;
}
