/* One rank that makes more different calls than the recorder has slots, and fills many windows of its spool. */
#include <mpi.h>

enum { ROUNDS = 30, SIZES = 3000, REQUESTS = 100000, POLLS = 3 };

static char out[SIZES * sizeof(double)];
static MPI_Request requests[REQUESTS];

/* The library gives each new type the handle of the one before. */
static void send_with_new_type(int count) {
    MPI_Datatype type;
    MPI_Type_contiguous(count, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Send(out, 1, type, MPI_PROC_NULL, 1, MPI_COMM_WORLD);
    MPI_Type_free(&type);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < ROUNDS; round++) {
        for (int count = 0; count < SIZES; count++) {
            MPI_Send(out, count, round % 2 ? MPI_DOUBLE : MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        }
        send_with_new_type(round + 1);
        for (int poll = 0, found = 0; poll < POLLS; poll++) {
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
    }
    /* The arguments of each test, and of the wait, are longer than a window. */
    MPI_Irecv(out, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD, &requests[0]);
    for (int at = 1; at < REQUESTS; at++) {
        MPI_Isend(out, 0, MPI_BYTE, MPI_PROC_NULL, 2, MPI_COMM_WORLD, &requests[at]);
    }
    MPI_Status *ignored = MPI_STATUSES_IGNORE;
    for (int poll = 0, found = 0; poll < POLLS; poll++) {
        MPI_Testall(REQUESTS, requests, &found, ignored);
    }
    MPI_Send(out, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD);
    MPI_Waitall(REQUESTS, requests, ignored);
    MPI_Finalize();
    return 0;
}
