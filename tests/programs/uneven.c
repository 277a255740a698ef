/* Rank 0 computes three times as long as the others. With an argument, all share the same work evenly. */
#include <mpi.h>
#include <time.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void compute(double seconds) {
    double end = cpu_seconds() + seconds;
    while (cpu_seconds() < end) {
        for (volatile int turn = 0; turn < 2000; turn++) {
        }
    }
}

int main(int argc, char **argv) {
    int rank = 0;
    int size = 0;
    double sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 10; step++) {
        compute(0.01 * (argc > 1 ? (size + 2.0) / size : rank == 0 ? 3 : 1));
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // waits
        compute(0.01);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
