/* Prints the seconds of a round trip between two ranks, to tell whether the machine's speed has changed. */
#include <mpi.h>
#include <stdio.h>

enum { ROUND_TRIPS = 8000 };

static double time_round_trip(int rank) {
    char byte = 0;
    double start = MPI_Wtime();
    for (int message = 0; message < 2 * ROUND_TRIPS; message++) {
        if (message % 2 == rank) {
            MPI_Send(&byte, 1, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&byte, 1, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return (MPI_Wtime() - start) / ROUND_TRIPS;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* The first batch opens the connection. */
    (void)time_round_trip(rank);
    double seconds = time_round_trip(rank);
    if (rank == 0) {
        printf("%g\n", seconds);
    }
    MPI_Finalize();
    return 0;
}
