// Conjugate gradients for Poisson's equation on a 2D grid, with MPI across strips of the grid and OpenMP within them.
// usage: mpirun -n 4 conjugate_gradient [ITERATIONS [GRID_ROWS_PER_THREAD]]
//
// The bytes of one iteration, per unknown. Every array is larger than the cache, so each kernel reads what it names
// from memory once, and a store to an array that the kernel does not read costs a read as well (write-allocate).
//
//   kernel                              read                                                     written
//   multiply   q = A p                  5 values (40), 5 columns (20), a row start (4), p, q: 80    q:  8
//   dot        p.q                      p, q:                                                 16        0
//   update     x += a p, r -= a q, r.r  x, p, r, q:                                           32 x, r: 16
//   direction  p = r + b p              r, p:                                                 16    p:  8
//   sum                                                                                      144       32
//
// `multiply` uses each p five times, but within three grid rows, which stay in the cache.
#include <mpi.h>
#include <omp.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <memtraffic/mpi.hpp>

namespace mt = memtraffic;

namespace {

constexpr int width = 1024;

template <class T>
using array = std::unique_ptr<T[]>;

/// Left untouched, so that each page goes to the socket of the thread that will use it.
template <class T>
array<T> allocate(int size) {
    return array<T>{new T[static_cast<std::size_t>(size)]};
}

double sum_over_ranks(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

/// This rank's strip. The matrix is in compressed rows, and `p` has a grid row of each neighbour at its ends.
class solver {
public:
    solver(int grid_rows, int rank, int ranks)
        : n_{grid_rows * width},
          above_{rank > 0 ? rank - 1 : MPI_PROC_NULL},
          below_{rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL} {
        MEMTRAFFIC_REGION("assemble");
        int* starts = starts_.get();
        int* columns = columns_.get();
        double* values = values_.get();
        for (int i = 0; i < width; ++i) p()[i - width] = p()[n_ + i] = 0;
#pragma omp parallel for schedule(static)
        for (int i = 0; i < n_; ++i) {
            const int offsets[] = {-width, -1, 0, 1, width};
            const double weights[] = {-1, i % width > 0 ? -1.0 : 0.0, 4, i % width < width - 1 ? -1.0 : 0.0, -1};
            starts[i] = 5 * i;
            for (int k = 0; k < 5; ++k) columns[5 * i + k] = i + offsets[k], values[5 * i + k] = weights[k];
            x_.get()[i] = q_.get()[i] = 0;
            r_.get()[i] = p()[i] = i % 7 - 3;
        }
        starts[n_] = 5 * n_;
    }

    /// The square of the residual's norm.
    double residual() { return sum_over_ranks(dot(r_.get(), r_.get())); }

    /// Takes and returns `residual()`. A node's ranks share its memory controllers, so their kernels can be told apart
    /// only if they do not overlap: the ranks meet between any two.
    double solve(int iterations, double rr) {
        MEMTRAFFIC_REGION("solve");
        for (int i = 0; i < iterations; ++i) {
            multiply();
            MPI_Barrier(MPI_COMM_WORLD);
            const double alpha = rr / sum_over_ranks(dot(p(), q_.get()));
            const double next = sum_over_ranks(update(alpha));
            direction(next / rr);
            MPI_Barrier(MPI_COMM_WORLD);
            rr = next;
        }
        return rr;
    }

private:
    double* p() { return padded_p_.get() + width; }

    void exchange(const double* sent, int to, double* received, int from) {
        MPI_Sendrecv(sent, width, MPI_DOUBLE, to, 0, received, width, MPI_DOUBLE, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }

    void multiply() {
        double* in = p();
        exchange(in, above_, in + n_, below_);
        exchange(in + n_ - width, below_, in - width, above_);
        MEMTRAFFIC_REGION("multiply");
        MEMTRAFFIC_WORK(10.0 * n_);
        const int* starts = starts_.get();
        const int* columns = columns_.get();
        const double* values = values_.get();
        double* q = q_.get();
#pragma omp parallel for schedule(static)
        for (int i = 0; i < n_; ++i) {
            double sum = 0;
            for (int k = starts[i]; k < starts[i + 1]; ++k) sum += values[k] * in[columns[k]];
            q[i] = sum;
        }
    }

    double dot(const double* a, const double* b) const {
        MEMTRAFFIC_REGION("dot");
        MEMTRAFFIC_WORK(2.0 * n_);
        double sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum)
        for (int i = 0; i < n_; ++i) sum += a[i] * b[i];
        return sum;
    }

    double update(double alpha) {
        MEMTRAFFIC_REGION("update");
        MEMTRAFFIC_WORK(6.0 * n_);
        const double* along = p();
        const double* q = q_.get();
        double* x = x_.get();
        double* r = r_.get();
        double sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum)
        for (int i = 0; i < n_; ++i) {
            x[i] += alpha * along[i];
            r[i] -= alpha * q[i];
            sum += r[i] * r[i];
        }
        return sum;
    }

    void direction(double beta) {
        MEMTRAFFIC_REGION("direction");
        MEMTRAFFIC_WORK(2.0 * n_);
        const double* r = r_.get();
        double* along = p();
#pragma omp parallel for schedule(static)
        for (int i = 0; i < n_; ++i) along[i] = r[i] + beta * along[i];
    }

    int n_, above_, below_;
    array<int> starts_ = allocate<int>(n_ + 1);
    array<int> columns_ = allocate<int>(5 * n_);
    array<double> values_ = allocate<double>(5 * n_);
    array<double> padded_p_ = allocate<double>(n_ + 2 * width);
    array<double> q_ = allocate<double>(n_);
    array<double> r_ = allocate<double>(n_);
    array<double> x_ = allocate<double>(n_);
};

}  // namespace

int main(int argc, char** argv) {
    int threading = 0;
    int rank = 0;
    int ranks = 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int iterations = argc > 1 ? std::atoi(argv[1]) : 10;
    const long grid_rows = (argc > 2 ? std::atoi(argv[2]) : 1024L) * omp_get_max_threads();
    if (iterations < 1 || grid_rows < 1 || grid_rows > 400'000) {
        if (rank == 0) std::fputs("usage: conjugate_gradient [ITERATIONS [GRID_ROWS_PER_THREAD]]\n", stderr);
        MPI_Finalize();
        return 2;
    }

    mt::mpi::init(MPI_COMM_WORLD);
    solver poisson{static_cast<int>(grid_rows), rank, ranks};
    MPI_Barrier(MPI_COMM_WORLD);
    const double first = poisson.residual();

    mt::mpi::region marker{MPI_COMM_WORLD};
    const double last = poisson.solve(iterations, first);
    const mt::traffic t = marker.stop();

    const double steps = sum_over_ranks(static_cast<double>(grid_rows) * width * iterations);
    if (rank == 0) {
        std::printf("the residual fell to %.3g in %d iterations\n%s\n", std::sqrt(last / first), iterations,
                    to_string(t).c_str());
        if (t.bytes_read() && t.bytes_written()) {
            std::printf("per unknown and iteration: read %.1f (derived 144), written %.1f (derived 32)\n",
                        t.bytes_read() / steps, t.bytes_written() / steps);
        }
    }
    mt::mpi::report(MPI_COMM_WORLD);
    MPI_Finalize();
}
