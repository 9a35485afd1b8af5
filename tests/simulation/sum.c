/* Built under several names: instrumented or not, static or shared. */
#include <stddef.h>

__attribute__((visibility("default"))) double SUM(const double* data, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; ++i) sum += data[i];
    return sum;
}
