/* Calls MPI through wrappers, from callers at the same depth of the stack. With an argument, it deadlocks. */
#include <mpi.h>

void synchronise(void);

static volatile int steps;

static inline __attribute__((always_inline)) void sum(void) {
    int value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* inlined */
}

static __attribute__((noinline)) void step(void) {
    synchronise(); /* step */
    steps++;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && rank == 1) {
        MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    /* The ranks meet the two sites in different orders. */
    for (int turn = 0; turn < 4; turn++) {
        if ((turn + rank) % 2 == 0) {
            step(); /* even */
            steps += 2;
        } else {
            steps += 3;
            step(); /* odd */
        }
    }
    sum();          /* sum */
    MPI_Finalize(); /* end */
    return 0;
}
