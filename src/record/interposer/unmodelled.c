/* Calls that communicate or wait, and that a trace cannot express. Only their names and times are kept.
 *
 * Every argument of these is an integer or a pointer, and the caller removes them from the stack. So
 * one signature with enough words passes any of them on, whichever version of MPI declares it.
 */
#include "call.h"
#include "versions.h"

#include <stddef.h>

typedef uintptr_t word;

#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define PASSED a, b, c, d, e, f, g, h, i, j, k, l, m

static __attribute__((noinline)) int pass_on(struct call *call, struct caller caller, WORDS) {
    int (*real)(WORDS) = (int (*)(WORDS))real_function(call);
    if (!enter_bare(call, caller)) {
        return real(PASSED);
    }
    int code = real(PASSED);
    leave_bare();
    return code;
}

/* In C the function has a name of its own, which mpi.h has not declared with other parameters. */
#define COUNT_AFTER(before, symbol) \
    EXPORTED int counted_##symbol(WORDS) __asm__(#symbol); \
    int counted_##symbol(WORDS) { \
        static struct call call = NAMED(#symbol); \
        before; \
        return pass_on(&call, CALLER, PASSED); \
    } \
    EXPORTED int counted_P##symbol(WORDS) __asm__("P" #symbol) __attribute__((alias(#symbol)))

#define COUNT(name) COUNT_AFTER(NOTHING, MPI_##name)
#define COUNT_EXTENSION(name) COUNT_AFTER(NOTHING, MPIX_##name)

#ifdef HAS_LARGE_COUNTS
#define COUNT_SIZED(name) \
    COUNT(name); \
    COUNT(name##_c)
#else
#define COUNT_SIZED(name) COUNT(name)
#endif

#define COUNT_SIZED_EXTENSION(name) \
    COUNT_EXTENSION(name); \
    COUNT_EXTENSION(name##_c)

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

COUNT(Grequest_start);

/* The standard makes these collective. */
COUNT(Comm_set_info);
COUNT(Win_set_info);

/* Processes outside the world. */
COUNT(Comm_spawn);
COUNT(Comm_spawn_multiple);
COUNT(Comm_accept);
COUNT(Comm_connect);
COUNT(Comm_join);
COUNT(Open_port);
COUNT(Close_port);
COUNT(Publish_name);
COUNT(Unpublish_name);
COUNT(Lookup_name);

#ifdef HAS_MPI_4_0
COUNT_AFTER(leave_clue("sessions"), MPI_Session_init);
COUNT(Session_finalize);
COUNT(Comm_create_from_group);
COUNT(Intercomm_create_from_groups);
#endif

#ifdef HAS_MPI_4_1
COUNT(Buffer_iflush);
COUNT(Comm_iflush_buffer);
COUNT(Session_iflush_buffer);
#endif

/* Fault tolerance, which is an extension of both families. */
#if defined(MPICH) || defined(OMPI_HAVE_MPI_EXT_FTMPI)
COUNT_EXTENSION(Comm_agree);
COUNT_EXTENSION(Comm_revoke);
COUNT_EXTENSION(Comm_shrink);
#endif
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
COUNT_EXTENSION(Comm_iagree);
#endif

#ifdef MPICH
COUNT_EXTENSION(Grequest_start);
COUNT_EXTENSION(Grequest_class_allocate);
#endif

/* MPICH's streams, and its communicators of threads. */
#if defined(MPICH) && defined(MPIX_STREAM_NULL)
COUNT_EXTENSION(Request_is_complete);
COUNT_EXTENSION(Stream_comm_create);
COUNT_EXTENSION(Stream_comm_create_multiplex);
COUNT_SIZED_EXTENSION(Stream_send);
COUNT_SIZED_EXTENSION(Stream_isend);
COUNT_SIZED_EXTENSION(Stream_recv);
COUNT_SIZED_EXTENSION(Stream_irecv);
COUNT_SIZED_EXTENSION(Send_enqueue);
COUNT_SIZED_EXTENSION(Isend_enqueue);
COUNT_SIZED_EXTENSION(Recv_enqueue);
COUNT_SIZED_EXTENSION(Irecv_enqueue);
COUNT_SIZED_EXTENSION(Allreduce_enqueue);
COUNT_EXTENSION(Wait_enqueue);
COUNT_EXTENSION(Waitall_enqueue);
COUNT_EXTENSION(Threadcomm_init);
COUNT_EXTENSION(Threadcomm_start);
COUNT_EXTENSION(Threadcomm_finish);
COUNT_EXTENSION(Threadcomm_free);
#endif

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
