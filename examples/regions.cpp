// Named regions in a Jacobi solver. The tree appears on stderr at exit; try MEMTRAFFIC_REPORT=stderr,jacobi.html too.
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <memtraffic/memtraffic.hpp>
#include <vector>

namespace {

constexpr std::size_t side = 1500;  // 18 MB a grid; make it several times your cache.
using grid = std::vector<double>;

// Per point: reads 8 bytes of `from`, since its neighbours are still cached, and 8 of `to` before writing them.
void sweep(const grid& from, grid& to) {
    MEMTRAFFIC_REGION("sweep");
    MEMTRAFFIC_WORK(4 * (side - 2) * (side - 2));
    for (std::size_t row = 1; row + 1 < side; ++row) {
        for (std::size_t i = row * side + 1; i + 1 < (row + 1) * side; ++i) {
            to[i] = 0.25 * (from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);
        }
    }
}

// Per point: reads 16 bytes.
double distance(const grid& left, const grid& right) {
    MEMTRAFFIC_REGION("distance");
    MEMTRAFFIC_WORK(3 * left.size());
    double sum = 0;
    for (std::size_t i = 0; i < left.size(); ++i) sum += (left[i] - right[i]) * (left[i] - right[i]);
    return std::sqrt(sum);
}

grid hot_edge() {
    MEMTRAFFIC_REGION("set up");
    grid plate(side * side);
    for (std::size_t i = 0; i < side; ++i) plate[i] = 100;
    return plate;
}

}  // namespace

int main() {
    grid plate = hot_edge();
    grid next = hot_edge();
    MEMTRAFFIC_REGION("solve");
    for (int step = 1; step <= 6; ++step) {
        sweep(plate, next);
        if (step % 3 == 0) std::printf("step %d changed the plate by %.1f\n", step, distance(plate, next));
        plate.swap(next);
    }
}
