/* Partitioned messages.
 *
 * The fields of an initialisation are the communicator, the envelope, the number of partitions and the bytes in each.
 * Those of the other calls are the request, and then the first and last partition of each range that they name.
 */
#include "interpose.h"

#include <pthread.h>

#ifdef HAS_MPI_4_0

#define INITIALISES(name, buffer_type) \
    INTERPOSE(name, \
              (buffer_type buffer, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag, \
               MPI_Comm comm, MPI_Info info, MPI_Request *request), \
              (buffer, partitions, count, type, peer, tag, comm, info, request), \
              (put_handle(phrase, comm), put_envelope(phrase, peer, tag), put(phrase, (uint64_t)partitions), \
               put(phrase, bytes_of(count, type))), \
              put_request(phrase, request))

INITIALISES(Psend_init, const void *);
INITIALISES(Precv_init, void *);

static void put_range(struct phrase *phrase, int first, int last) {
    put(phrase, (uint64_t)first);
    put(phrase, (uint64_t)last);
}

static void put_each(struct phrase *phrase, int count, const int *partitions) {
    for (int at = 0; partitions && at < count; at++) {
        put_range(phrase, partitions[at], partitions[at]);
    }
}

/* These calls are meant to be made by several threads at once, which would stop the recording. None of them waits,
 * so the threads can be made to take turns. The library may make one within another. */
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void end_turn(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&turn);
}

#undef PROLOGUE
#define PROLOGUE \
    __attribute__((cleanup(end_turn), unused)) const int held = pthread_mutex_lock(&turn); \
    call.holds_lock = true

INTERPOSE(Pready, (int partition, MPI_Request request), (partition, request),
          (put_ticket(phrase, request), put_range(phrase, partition, partition)), NOTHING);
INTERPOSE(Pready_range, (int first, int last, MPI_Request request), (first, last, request),
          (put_ticket(phrase, request), put_range(phrase, first, last)), NOTHING);
INTERPOSE(Pready_list, (int count, const int partitions[], MPI_Request request), (count, partitions, request),
          (put_ticket(phrase, request), put_each(phrase, count, partitions)), NOTHING);
INTERPOSE_POLL(Parrived, (MPI_Request request, int partition, int *flag), (request, partition, flag),
               (put_ticket(phrase, request), put_range(phrase, partition, partition)), *flag, succeeds_anew(0),
               NOTHING);

#endif
