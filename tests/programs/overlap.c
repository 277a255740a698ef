/* Rank 1 makes tests between pieces of work, while rank 0 sends it a large message. */
#include <mpi.h>
#include <time.h>

enum { PIECES = 100, BYTES = 1 << 20 };

static double processor_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void work(double seconds) {
    double end = processor_seconds() + seconds;
    while (processor_seconds() < end) {
    }
}

int main(int argc, char **argv) {
    static char buffer[BYTES];
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        work(0.01);
        MPI_Send(buffer, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Request requests[2];
        MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[0]);
        /* No test of this succeeds, however fast the other message really is. */
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[1]);
        for (int piece = 0, is_done = 0; piece < PIECES; piece++) {
            MPI_Test(&requests[1], &is_done, MPI_STATUS_IGNORE);
            work(0.001);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
