/* Small programs, chosen by the first argument. A test finds a call's line by
 * the comment that ends it. */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, ranks, value, other;
static MPI_Request request;

static void greet(void) {
    char line[32] = "nothing\n";
    (void)!fgets(line, sizeof line, stdin);
    if (rank < ranks - 1) {
        MPI_Recv(&value, 1, MPI_INT, rank + 1, 0, WORLD, IGNORE);
    }
    printf("rank %d reads %s", rank, line);
    if (rank > 0) {
        MPI_Send(&value, 1, MPI_INT, rank - 1, 0, WORLD);
    }
}

static void sleeps(void) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    if (rank == 0) {
        sleep(1000);
    }
    MPI_Barrier(WORLD);
    clock_gettime(CLOCK_MONOTONIC, &after);
    printf("%d s by MPI, %d s by the C library\n", (int)MPI_Wtime(), (int)(after.tv_sec - before.tv_sec));
}

static void computes(void) {
    struct timespec now;
    double start = 0;
    for (int turn = 0;; turn++) {
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
        double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
        start = turn == 0 ? seconds : start;
        if (seconds - start >= 0.02 * (rank + 1)) {
            break;
        }
    }
    MPI_Barrier(WORLD);
}

static void crossed(void) {
    static char large[1 << 20];
    printf("rank %d sends\n", rank);
    MPI_Barrier(WORLD);
    MPI_Send(large, (int)sizeof large, MPI_CHAR, 1 - rank, 0, WORLD); /* crossed */
    printf("rank %d has sent\n", rank);
    MPI_Recv(large, (int)sizeof large, MPI_CHAR, 1 - rank, 0, WORLD, IGNORE);
}

static void polls(void) {
    for (int flag = 0; !flag && rank == 0;) {
        MPI_Iprobe(1, 0, WORLD, &flag, IGNORE); /* polls */
    }
}

static void dies(const char *how) {
    MPI_Barrier(WORLD); /* dies */
    if (rank == 1) {
        printf("last words\n");
        assert(strcmp(how, "asserts") != 0);
        (void)(strcmp(how, "crashes") == 0 && raise(SIGSEGV));
        (void)(strcmp(how, "aborts") == 0 && MPI_Abort(WORLD, 7));
        exit(0);
    }
    MPI_Barrier(WORLD);
}

static void scribbles(unsigned seed) {
    char line[256];
    FILE *maps = fopen("/proc/self/maps", "r");
    MPI_Isend(&value, 1, MPI_INT, (rank + 1) % ranks, 0, WORLD, &request);
    while (rank == 1 && fgets(line, sizeof line, maps)) {
        unsigned char *start = strstr(line, "memfd:mpisim ") ? (unsigned char *)strtoul(line, NULL, 16) : NULL;
        for (int i = 0; start && i < 4096 + ranks * 16384; i++) {
            start[i] = (unsigned char)(seed < 256 ? seed : (unsigned)rand_r(&seed));
        }
    }
    MPI_Recv(&other, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
}

static void hangs(void) {
    (void)(fork() == 0 && pause());
    printf("started\n");
    MPI_Barrier(WORLD); /* hangs */
    pause();
}

static void wrong_type(void) {
    if (rank == 0) {
        MPI_Send(&value, 1, MPI_FLOAT, 1, 0, WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* wrong_type */
    }
}

static void busy_buffer(int overlaps) {
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, &request); /* written */
    value += !overlaps;
    MPI_Send(overlaps ? &value : &other, 1, MPI_INT, 1 - rank, 0, WORLD); /* overlap */
    MPI_Wait(&request, IGNORE);
}

static void races_in_window(int is_ordered) {
    MPI_Win window;
    MPI_Win_create(&value, (MPI_Aint)sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Put(&rank, 1, MPI_INT, 1, (MPI_Aint)0, 1, MPI_INT, window); /* conflict */
        MPI_Win_unlock(1, window);
    }
    (void)(is_ordered && MPI_Barrier(WORLD));
    value += 5 * rank;
    MPI_Win_free(&window);
}

/* Rank 1 counts on drawing the first ticket. */
static void tickets(void) {
    int one = 1;
    MPI_Win window;
    MPI_Win_create(&value, (MPI_Aint)sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    (void)(rank > 0 && MPI_Fetch_and_op(&one, &other, MPI_INT, 0, (MPI_Aint)0, MPI_SUM, window));
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    assert(rank != 1 || other == 0);
}

static void by_the_clock(void) {
    value = (int)(time(NULL) % 1000);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, value, &other, 1, MPI_INT, 1 - rank, value, WORLD, IGNORE); /* clock */
}

/* Each execution must find the folder as it was, and its input unread. */
static void uses_files(void) {
    if (rank > 0) {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        return;
    }
    assert(access("made", F_OK) != 0 && access("given", F_OK) == 0 && getchar() == 'x');
    (void)fclose(fopen("made", "w"));
    for (int i = 1; i < ranks; i++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    }
}

/* There are too many matchings to try, and the fault needs one changed choice
 * near the start. */
static void farm(int has_bug) {
    for (int round = 0; round < 12; round++) {
        for (int i = 1; i < ranks; i++) {
            (void)(rank == i && MPI_Send(&rank, 1, MPI_INT, 0, round, WORLD));
            (void)(rank == 0 && MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, round, WORLD, IGNORE));
            assert(!has_bug || rank > 0 || round != 1 || i != 1 || value != 3);
        }
    }
}

/* Rank 0 polls until a deadline, which passes long before the message is sent.
 */
static void times_out(void) {
    int flag = 0;
    while (rank == 0 && !flag && MPI_Wtime() < 120) {
        MPI_Iprobe(1, 0, WORLD, &flag, IGNORE);
    }
    (void)(rank == 0 && printf("found %d after %d s\n", flag, (int)MPI_Wtime()));
    (void)(rank == 1 && sleep(200));
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &other, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}

/* Eight loops of tests. With `is_wrong`, the sixth must not be slow. */
static void loops(int is_wrong) {
    for (int loop = 0; loop < 8; loop++) {
        MPI_Request receive;
        int turns = 0;
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &receive);
        MPI_Ssend(&loop, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        for (int flag = 0; !flag; turns++) {
            MPI_Test(&receive, &flag, IGNORE);
        }
        assert(!is_wrong || loop != 5 || turns < 50);
    }
}

/* Rank 1 polls for a message that takes 5 ms of work, and sleeps for so many microseconds between polls. */
static void awaits(int probes, useconds_t pause) {
    int flag = 0;
    if (rank == 0) {
        for (double start = MPI_Wtime(); MPI_Wtime() < start + 5e-3;) {
        }
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD); /* awaited */
    } else if (rank == 1) {
        (void)(probes || MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request));
        while (!flag) {
            (void)(probes ? MPI_Iprobe(0, 0, WORLD, &flag, IGNORE) : MPI_Test(&request, &flag, IGNORE));
            (void)(flag || !pause || usleep(pause));
        }
        (void)(probes && MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE));
    }
    MPI_Barrier(WORLD);
}

static void profiles(void) {
    sleep(5);
    MPI_Pcontrol(1);
    sleep(2);
    MPI_Pcontrol(0);
    sleep(4);
}

static void forks(void) {
    if (fork() == 0) {
        _exit(usleep(1000));
    }
    MPI_Barrier(WORLD);
    assert(wait(&value) > 0 && value == 0);
}

#if MPI_VERSION >= 4
static void persistent(void) {
    int given[2] = {1, 100}, sums[2] = {0};
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        MPI_Allreduce_init(&given[i], &sums[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    }
    MPI_Start(&requests[rank]);
    MPI_Start(&requests[1 - rank]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    assert(sums[0] == 2 && sums[1] == 200);
}

static void partitioned(void) {
    int parts[2] = {rank, rank};
    if (rank == 0) {
        MPI_Precv_init(parts, 2, (MPI_Count)1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    } else {
        MPI_Psend_init(parts, 2, (MPI_Count)1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    }
    MPI_Start(&request);
    (void)(rank == 1 && (MPI_Pready(1, request) || MPI_Pready(0, request)));
    MPI_Wait(&request, IGNORE);
    assert(parts[0] == 1 && parts[1] == 1);
}
#endif

static void locks_all(void) {
    MPI_Win window;
    MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_unlock(0, window);
    for (int is_checked = 0; is_checked < 2; is_checked++) {
        MPI_Barrier(WORLD);
        MPI_Win_lock_all(is_checked ? 0 : MPI_MODE_NOCHECK, window);
        MPI_Get(&other, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_unlock_all(window);
    }
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    MPI_Comm leaked;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
#define CASE(name, action) (strcmp(argv[1], name) == 0 ? (void)(action) : (void)0)
    CASE("greet", greet());
    CASE("sleeps", sleeps());
    CASE("computes", computes());
    CASE("crossed", crossed());
    CASE("polls", polls());
    CASE("dies", dies(argv[2]));
    CASE("scribbles", scribbles((unsigned)strtoul(argv[2], NULL, 10)));
    CASE("hangs", hangs());
    CASE("opens", MPI_File_open(WORLD, "file", 0, MPI_INFO_NULL, &file)); /* opens */
    CASE("wrong_tag", MPI_Send(&value, 1, MPI_INT, 0, -5, WORLD));        /* wrong_tag */
    CASE("wrong_type", wrong_type());
    CASE("wrong_op", MPI_Allreduce(&value, &other, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD)); /* wrong_op */
    CASE("written", busy_buffer(0));
    CASE("overlap", busy_buffer(1));
    CASE("active", MPI_Ibarrier(WORLD, &request));                         /* active */
    CASE("unreceived", MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF)); /* unreceived */
    CASE("leaks", MPI_Comm_dup(WORLD, &leaked));                           /* leaks */
    CASE("conflict", races_in_window(0));
    CASE("no_conflict", races_in_window(1));
    CASE("locks_all", locks_all());
    CASE("tickets", tickets());
    CASE("clock", by_the_clock());
    CASE("times_out", times_out());
    CASE("loops", loops(argc > 2));
    CASE("awaits", awaits(argv[2][0] == 'p', (useconds_t)strtoul(argv[3], NULL, 10)));
    CASE("profiles", profiles());
    CASE("forks", forks());
#if MPI_VERSION >= 4
    CASE("persistent", persistent());
    CASE("partitioned", partitioned());
#endif
    CASE("files", uses_files());
    CASE("farm", farm(argc > 2));
    MPI_Finalize();
    return strcmp(argv[1], "returns") == 0 ? 3 * rank : 0;
}
