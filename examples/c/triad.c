/* STREAM's triad from C. It reads 24 bytes per element, since a store first reads its line, and writes 8. */
#include <memtraffic/memtraffic.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const size_t n = 4000000; /* On hardware, make the arrays several times the last-level cache. */
    double* a = malloc(3 * n * sizeof *a);
    if (a == NULL) return 1;
    double* b = a + n;
    double* c = b + n;

    memtraffic_begin("set up");
    for (size_t i = 0; i < n; ++i) a[i] = 0, b[i] = 1, c[i] = 2;
    memtraffic_end("set up");

    memtraffic_begin("triad");
    for (size_t i = 0; i < n; ++i) a[i] = b[i] + 3 * c[i];
    memtraffic_work(2.0 * (double)n);
    memtraffic_end("triad");

    memtraffic_result triad;
    memtraffic_get("triad", &triad);
    if (triad.quality == MEMTRAFFIC_UNAVAILABLE) {
        printf("no figures: %s\n", triad.why);
    } else {
        printf("per element: read %.1f, written %.1f (%s)\n", triad.bytes_read / (double)n,
               triad.bytes_written / (double)n, triad.source);
    }
    const int status = a[n - 1] == 7 ? 0 : 1;
    free(a);
    return status;
}
