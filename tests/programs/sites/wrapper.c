/* A library that stands between a program and MPI. */
#include <mpi.h>

int calls_made;

void synchronise(void) {
    MPI_Barrier(MPI_COMM_WORLD); /* in the library */
    calls_made++;
}
