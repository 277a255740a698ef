/* Rank 0 ends many receives one at a time, and posts some again. Only that is marked for profiling.
 *
 * The arguments are their number, the call that ends them, and what is then done with the array.
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void end_one(const char *call, int count, MPI_Request *requests, int *indices) {
    int ended = 0;
    while (!ended) {
        if (strcmp(call, "waitsome") == 0) {
            MPI_Waitsome(count, requests, &ended, indices, MPI_STATUSES_IGNORE);
        } else if (strcmp(call, "testsome") == 0) {
            MPI_Testsome(count, requests, &ended, indices, MPI_STATUSES_IGNORE);
        } else if (strcmp(call, "testany") == 0) {
            MPI_Testany(count, requests, indices, &ended, MPI_STATUS_IGNORE);
        } else {
            ended = MPI_Waitany(count, requests, indices, MPI_STATUS_IGNORE) == MPI_SUCCESS;
        }
    }
}

static void receive(int total, const char *call, const char *habit) {
    MPI_Request *all = calloc((size_t)total, sizeof(MPI_Request));
    MPI_Request *requests = all;
    int *indices = calloc((size_t)total, sizeof(int));
    int count = total;
    /* A call for some can end only one if the rank sends the messages itself. */
    int sender = strstr(call, "some") ? 0 : 1;
    for (int at = 0; at < total; at++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &requests[at]);
    }
    for (int done = 0; done < 2 * total; done++) {
        if (sender == 0) {
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        end_one(call, count, requests, indices);
        int at = indices[0];
        if (done < total) {
            MPI_Irecv(NULL, 0, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &requests[at]);
        } else if (strcmp(habit, "erase") == 0) {
            memmove(&requests[at], &requests[at + 1], (size_t)(--count - at) * sizeof(MPI_Request));
        } else if (strcmp(habit, "swap") == 0) {
            requests[at] = requests[--count];
        } else if (strcmp(habit, "slide") == 0) {
            requests[at] = requests[0];
            requests++;
            count--;
        }
    }
    free(indices);
    free(all);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Pcontrol(0);
    int rank = 0;
    int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 100;
    const char *call = argc > 2 ? argv[2] : "waitany";
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1, "requests");
    if (rank == 0) {
        receive(count, call, argc > 3 ? argv[3] : "leave");
    }
    for (int at = 0; rank == 1 && !strstr(call, "some") && at < 2 * count; at++) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Pcontrol(0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
