/* MPI_Init and MPI_Finalize, between which a rank is recorded. */
#include "interpose.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct usual usual;
int world_rank;
int world_size;

/* That of MPI_Finalize. */
static struct caller finalizer;

/* Handles differ in width between the two families, so the wrong one could not even pass calls on. */
static void require_own_family(void) {
#ifdef OPEN_MPI
    const bool built_for_open_mpi = true;
#else
    const bool built_for_open_mpi = false;
#endif
    if (has_profiling_interface() && built_for_open_mpi != (find_variable("ompi_mpi_comm_world") != NULL)) {
        (void)fprintf(stderr,
                      "mpisim: this program uses %s, but the recorder was compiled for %s: use the program's own "
                      "launcher, or name its compiler wrapper with --mpicc\n",
                      built_for_open_mpi ? "another MPI" : "Open MPI", built_for_open_mpi ? "Open MPI" : "another MPI");
        leave_clue("other-mpi");
        _Exit(2);
    }
}

static int copy_nothing(MPI_Comm comm, int key, void *state, void *value, void *copy, int *is_copied) {
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *is_copied = 0;
    return MPI_SUCCESS;
}

static int end(MPI_Comm comm, int key, void *value, void *state) {
    static struct call call = NAMED("MPI_Finalize");
    (void)comm, (void)key, (void)value, (void)state;
    write_nested(finalizer);
    if (enter_bare(&call, finalizer)) {
        leave_bare();
        stop_recording();
    }
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, newest first. So this one goes after the
 * program's, whose callbacks may still communicate. */
static void end_at_finalize(void) {
    int key = MPI_KEYVAL_INVALID;
    LIBRARY(Comm_create_keyval)(copy_nothing, end, &key, NULL);
    LIBRARY(Comm_set_attr)(MPI_COMM_SELF, key, NULL);
    LIBRARY(Comm_free_keyval)(&key);
}

static void begin(struct caller caller) {
    static struct call call = NAMED("MPI_Init");
    const char *folder = getenv("MPISIM_SPOOL");
    /* One of the library's two ways to initialise may call the other. */
    if (spool.header) {
        return;
    }
    if (!folder || !has_profiling_interface()) {
        leave_clue(folder ? "stubs" : "no-variable");
        return;
    }
    MPI_Comm parent = MPI_COMM_NULL;
    LIBRARY(Comm_get_parent)(&parent);
    if (parent != MPI_COMM_NULL) {
        /* A spawned job has a world of its own. */
        return;
    }
    int level = MPI_THREAD_SINGLE;
    LIBRARY(Comm_rank)(MPI_COMM_WORLD, &world_rank);
    LIBRARY(Comm_size)(MPI_COMM_WORLD, &world_size);
    LIBRARY(Query_thread)(&level);
    if (!spool_create(folder, world_rank, world_size)) {
        (void)fprintf(stderr, "mpisim: rank %d is not recorded: cannot write in %s: %s\n", world_rank, folder,
                      strerror(errno));
        leave_clue("unwritable");
        return;
    }
    usual.comm = (uintptr_t)MPI_COMM_WORLD;
    /* Looked up now, so that the first message does not pay for it. */
    (void)bytes_of(1, MPI_BYTE);
    end_at_finalize();
    watch_for_endings();
    start_recording(level != MPI_THREAD_SINGLE);
    if (enter(&call, caller)) {
        about_to_block(
            INTERN(recorder.opening, (put_handle(phrase, MPI_COMM_WORLD), put_handle(phrase, MPI_COMM_SELF))));
        leave_bare();
    }
}

EXPORTED int MPI_Init(int *argc, char ***argv) {
    leave_clue("initialising");
    require_own_family();
    int code = LIBRARY(Init)(argc, argv);
    if (code == MPI_SUCCESS) {
        begin(CALLER);
    }
    return code;
}
ALSO_AS_PMPI(Init);

EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    leave_clue("initialising");
    require_own_family();
    int code = LIBRARY(Init_thread)(argc, argv, required, provided);
    if (code == MPI_SUCCESS) {
        begin(CALLER);
    }
    return code;
}
ALSO_AS_PMPI(Init_thread);

/* MPI gives no meaning to the further arguments, so the library's own function is called without them. */
EXPORTED int MPI_Pcontrol(const int level, ...) {
    static struct call call = NAMED("MPI_Pcontrol");
    if (enter(&call, CALLER)) {
        about_to_block(INTERN(recorder.opening, put(phrase, (uint32_t)level)));
        leave_bare();
    }
    return LIBRARY(Pcontrol)(level);
}
ALSO_AS_PMPI(Pcontrol);

/* The recording ends within this call, at `end`. Its return shows that the rank did not hang there. */
EXPORTED int MPI_Finalize(void) {
    finalizer = CALLER;
    int code = LIBRARY(Finalize)();
    if (spool.header) {
        spool.header->is_finalized = true;
    }
    return code;
}
ALSO_AS_PMPI(Finalize);
