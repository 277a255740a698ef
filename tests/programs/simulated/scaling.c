/* scaling WORK [RANKS fails|spins]: the ranks share WORK milliseconds of sleep,
 * after 10 that each has alone. On RANKS ranks the last one goes wrong. Rank 0
 * tells its input and how many runs have left their mark in the folder. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void tell(const char *work) {
    char line[32] = "nothing\n";
    (void)!fgets(line, sizeof line, stdin);
    FILE *marks = fopen("marks", "a");
    if (marks) {
        (void)fputc('|', marks);
        printf("work %s, run %ld, input %s", work, ftell(marks), line);
        (void)fclose(marks);
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0) {
        tell(argv[1]);
    }
    usleep((useconds_t)(10000 + 1000 * strtol(argv[1], NULL, 10) / ranks));
    if (argc == 4 && strtol(argv[2], NULL, 10) == ranks && rank == ranks - 1) {
        for (volatile int spins = strcmp(argv[3], "spins") == 0; spins;) {
        }
        puts("cannot divide the domain");
        exit(5);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
