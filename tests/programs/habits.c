/* Two ranks that call MPI from callbacks, and go on testing requests that have ended. */
#include <mpi.h>
#include <stddef.h>
#include <unistd.h>

static int rank;

static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *is_copied) {
    (void)key, (void)state, (void)value, (void)copy;
    *is_copied = 0;
    return MPI_Barrier(comm);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state) {
    (void)key, (void)state;
    return MPI_Bcast(value, comm == MPI_COMM_SELF ? 1 : 2, MPI_INT, 0, comm == MPI_COMM_SELF ? MPI_COMM_WORLD : comm);
}

static void call_from_callbacks(void) {
    static int values[2];
    int key = 0;
    MPI_Comm first = MPI_COMM_NULL;
    MPI_Comm second = MPI_COMM_NULL;
    MPI_Comm_create_keyval(on_copy, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, values);
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_set_attr(first, key, values);
    MPI_Comm_dup(first, &second);
    MPI_Comm_free(&first);
}

static void poll_persistent_requests(void) {
    int values[2] = {0};
    MPI_Request requests[2];
    for (int tag = 0; tag < 2; tag++) {
        MPI_Recv_init(&values[tag], 1, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[tag]);
    }
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (int first = 0, second = 0, found = 0; !first || !second;) {
            MPI_Iprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            MPI_Test(&requests[0], &first, MPI_STATUS_IGNORE);
            MPI_Test(&requests[1], &second, MPI_STATUS_IGNORE);
        }
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* Sends that are complete at once share a handle, and some bindings pass it from one address. */
static void test_through_a_copy(void) {
    MPI_Request requests[3];
    for (int tag = 0; tag < 3; tag++) {
        MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, tag, MPI_COMM_WORLD, &requests[tag]);
    }
    for (int at = 0, done = 0; at < 3; at += done) {
        MPI_Request copy = requests[at];
        MPI_Test(&copy, &done, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        poll_persistent_requests();
    }
    for (int message = 0; rank == 1 && message < 4; message++) {
        usleep(100000);
        MPI_Send(&rank, 1, MPI_INT, 0, message % 2, MPI_COMM_WORLD);
    }
    test_through_a_copy();
    /* Open MPI makes this of an MPI_Sendrecv, which is not the program's. */
    MPI_Sendrecv_replace(&argc, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    call_from_callbacks();
    MPI_Finalize();
    return 0;
}
