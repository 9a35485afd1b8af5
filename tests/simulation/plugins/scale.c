/* The forced include must leave a file's feature-test macros working. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <sched.h>

void scale(double* data, int size) {
    cpu_set_t only_with_gnu_source;
    CPU_ZERO(&only_with_gnu_source);
    for (int i = 0; i < size; ++i) data[i] *= 3;
}
