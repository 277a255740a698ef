/* Calls that communicate or wait, and that a trace cannot express. Only their names and times are kept.
 *
 * Every argument of these is an integer or a pointer, and the caller removes them from the stack. So
 * one signature with enough words passes any of them on, whichever version of MPI declares it.
 */
#include "call.h"

#include <stddef.h>

typedef uintptr_t word;

#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define PASSED a, b, c, d, e, f, g, h, i, j, k, l, m

static __attribute__((noinline)) int pass_on(struct call *call, WORDS) {
    int (*real)(WORDS) = (int (*)(WORDS))real_function(call);
    if (!enter_bare(call)) {
        return real(PASSED);
    }
    int code = real(PASSED);
    leave_bare();
    return code;
}

#define COUNT(name) \
    EXPORTED int MPI_##name(WORDS) { \
        static struct call call = NAMED("MPI_" #name); \
        return pass_on(&call, PASSED); \
    } \
    EXPORTED int PMPI_##name(WORDS) __attribute__((alias("MPI_" #name)))

#define COUNT_SIZED(name) \
    COUNT(name); \
    COUNT(name##_c)

#define COUNT_NEIGHBOUR(name) \
    COUNT_SIZED(Neighbor_##name); \
    COUNT_SIZED(Ineighbor_##name); \
    COUNT_SIZED(Neighbor_##name##_init)

#define COUNT_TRANSFERS(verb) \
    COUNT_SIZED(File_##verb); \
    COUNT_SIZED(File_##verb##_all); \
    COUNT_SIZED(File_##verb##_at); \
    COUNT_SIZED(File_##verb##_at_all); \
    COUNT_SIZED(File_##verb##_shared); \
    COUNT_SIZED(File_##verb##_ordered); \
    COUNT_SIZED(File_##verb##_all_begin); \
    COUNT_SIZED(File_##verb##_at_all_begin); \
    COUNT_SIZED(File_##verb##_ordered_begin); \
    COUNT_SIZED(File_i##verb); \
    COUNT_SIZED(File_i##verb##_all); \
    COUNT_SIZED(File_i##verb##_at); \
    COUNT_SIZED(File_i##verb##_at_all); \
    COUNT_SIZED(File_i##verb##_shared); \
    COUNT(File_##verb##_all_end); \
    COUNT(File_##verb##_at_all_end); \
    COUNT(File_##verb##_ordered_end)

COUNT(Abort);
COUNT(Grequest_start);
COUNT_SIZED(Buffer_detach);
COUNT_SIZED(Isendrecv);
COUNT_SIZED(Isendrecv_replace);

COUNT_NEIGHBOUR(allgather);
COUNT_NEIGHBOUR(allgatherv);
COUNT_NEIGHBOUR(alltoall);
COUNT_NEIGHBOUR(alltoallv);
COUNT_NEIGHBOUR(alltoallw);

/* Persistent collectives and partitioned messages. */
COUNT(Barrier_init);
COUNT(Psend_init);
COUNT(Precv_init);
COUNT_SIZED(Bcast_init);
COUNT_SIZED(Reduce_init);
COUNT_SIZED(Allreduce_init);
COUNT_SIZED(Scan_init);
COUNT_SIZED(Exscan_init);
COUNT_SIZED(Gather_init);
COUNT_SIZED(Gatherv_init);
COUNT_SIZED(Scatter_init);
COUNT_SIZED(Scatterv_init);
COUNT_SIZED(Allgather_init);
COUNT_SIZED(Allgatherv_init);
COUNT_SIZED(Alltoall_init);
COUNT_SIZED(Alltoallv_init);
COUNT_SIZED(Alltoallw_init);
COUNT_SIZED(Reduce_scatter_init);
COUNT_SIZED(Reduce_scatter_block_init);

/* Processes outside the world, and sessions. */
COUNT(Comm_spawn);
COUNT(Comm_spawn_multiple);
COUNT(Comm_accept);
COUNT(Comm_connect);
COUNT(Comm_join);
COUNT(Comm_create_from_group);
COUNT(Intercomm_create_from_groups);

/* MPI-IO. Each of these may send messages of its own, which must not pass for the program's. */
COUNT_TRANSFERS(read);
COUNT_TRANSFERS(write);
COUNT(File_open);
COUNT(File_close);
COUNT(File_delete);
COUNT(File_sync);
COUNT(File_preallocate);
COUNT(File_set_size);
COUNT(File_set_view);
COUNT(File_set_info);
COUNT(File_set_atomicity);
COUNT(File_seek_shared);
COUNT(File_get_position_shared);
