/* Starting, waiting for, testing, cancelling and freeing requests.
 *
 * The fields are a count and that many requests, or a kept array. Then, for each request that ended, come its index
 * (doubled, plus one if it was cancelled) and its match.
 */
#include "interpose.h"

#include <stdlib.h>

/* Until the first cancel, no status needs to be asked about it. */
static bool has_cancelled;
/* How many of the open call's requests were not MPI_REQUEST_NULL. */
static int named_requests;

INLINE void put_requests(struct phrase *phrase, int count, const MPI_Request *requests) {
    count = count > 0 && requests ? count : 0;
    named_requests = 0;
    put(phrase, (uint64_t)count);
    for (int index = 0; index < count; index++) {
        named_requests += requests[index] != MPI_REQUEST_NULL;
        put_request(phrase, &requests[index]);
    }
}

INLINE void put_ended(struct phrase *phrase, int index, const MPI_Status *status) {
    if (index == MPI_UNDEFINED) {
        return;
    }
    int cancelled = 0;
    if (RARELY(has_cancelled)) {
        LIBRARY(Test_cancelled)(status, &cancelled);
    }
    put(phrase, (uint64_t)index * 2 + (cancelled != 0));
    put_match(phrase, status);
}

/* Without `indices`, the first `count` requests ended. */
INLINE void put_all_ended(struct phrase *phrase, int count, const int *indices, const MPI_Status *statuses) {
    for (int at = 0; count != MPI_UNDEFINED && at < count; at++) {
        put_ended(phrase, indices ? indices[at] : at, &statuses[at]);
    }
}

/* As `readable`, for `count` statuses. */
static MPI_Status *all_readable(int count, MPI_Status *statuses) {
    static MPI_Status *spares;
    static int capacity;
    if (statuses != MPI_STATUSES_IGNORE || count <= 0) {
        return statuses;
    }
    if (count > capacity) {
        free(spares);
        spares = calloc((size_t)count, sizeof *spares);
        capacity = count;
    }
    if (!spares) {
        abort();
    }
    return spares;
}

#define PUT_ONE(request) (put_requests(phrase, 1, request), status = readable(status))
#define PUT_MANY (put_requests(phrase, count, requests), statuses = all_readable(count, statuses))

INTERPOSE(Start, (MPI_Request * request), (request), put_requests(phrase, 1, request), NOTHING);
INTERPOSE(Startall, (int count, MPI_Request requests[]), (count, requests), put_requests(phrase, count, requests),
          NOTHING);
INTERPOSE(Request_free, (MPI_Request * request), (request), put_requests(phrase, 1, request), NOTHING);
INTERPOSE(Cancel, (MPI_Request * request), (request), put_requests(phrase, 1, request), has_cancelled = true);

INTERPOSE(Wait, (MPI_Request * request, MPI_Status *status), (request, status), PUT_ONE(request),
          put_ended(phrase, 0, status));

INTERPOSE(Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]), (count, requests, statuses), PUT_MANY,
          put_all_ended(phrase, count, NULL, statuses));

/* A loop over several requests goes on testing those that have ended, which are null or, if persistent, as they
 * were. That is no success. */
static bool ended_anew(int count, const MPI_Request *requests) {
    int left = 0;
    for (int index = 0; named_requests > 0 && index < count; index++) {
        left += requests[index] != MPI_REQUEST_NULL;
    }
    return left < named_requests || (left > 0 && succeeds_anew(0));
}

INTERPOSE_POLL(Test, (MPI_Request * request, int *flag, MPI_Status *status), (request, flag, status), PUT_ONE(request),
               *flag, ended_anew(1, request), put_ended(phrase, 0, status));

INTERPOSE_POLL(Request_get_status, (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status),
               PUT_ONE(&request), *flag, ended_anew(1, &request), put_ended(phrase, 0, status));

INTERPOSE_POLL(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]),
               (count, requests, flag, statuses), PUT_MANY, *flag, ended_anew(count, requests),
               put_all_ended(phrase, count, NULL, statuses));

#ifdef HAS_MPI_4_1
INTERPOSE_POLL(Request_get_status_all, (int count, const MPI_Request requests[], int *flag, MPI_Status statuses[]),
               (count, requests, flag, statuses), PUT_MANY, *flag, ended_anew(count, requests),
               put_all_ended(phrase, count, NULL, statuses));
#endif

/* A program may make these once for each request of an array. */

#undef PREPARATION
#define PREPARATION uint64_t kept = keep_array(count, requests, false)

#define PUT_ARRAY (kept ? (put(phrase, KEPT_ARRAY), put(phrase, kept)) : put_requests(phrase, count, requests))
#define PUT_FOR_ANY (PUT_ARRAY, status = readable(status))
#define PUT_FOR_SOME (PUT_ARRAY, statuses = all_readable(count, statuses))

INTERPOSE(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status),
          (count, requests, index, status), PUT_FOR_ANY, put_ended(phrase, *index, status));

INTERPOSE(Waitsome, (int count, MPI_Request requests[], int *ended, int indices[], MPI_Status statuses[]),
          (count, requests, ended, indices, statuses), PUT_FOR_SOME, put_all_ended(phrase, *ended, indices, statuses));

#undef PREPARATION
#define PREPARATION uint64_t kept = keep_array(count, requests, true)

INTERPOSE_POLL(Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
               (count, requests, index, flag, status), PUT_FOR_ANY, *flag, *index != MPI_UNDEFINED,
               put_ended(phrase, *index, status));

INTERPOSE_POLL(Testsome, (int count, MPI_Request requests[], int *ended, int indices[], MPI_Status statuses[]),
               (count, requests, ended, indices, statuses), PUT_FOR_SOME, *ended != 0, *ended != MPI_UNDEFINED,
               put_all_ended(phrase, *ended, indices, statuses));

#ifdef HAS_MPI_4_1
INTERPOSE_POLL(Request_get_status_any,
               (int count, const MPI_Request requests[], int *index, int *flag, MPI_Status *status),
               (count, requests, index, flag, status), PUT_FOR_ANY, *flag,
               *index != MPI_UNDEFINED && succeeds_anew(*index), put_ended(phrase, *index, status));

INTERPOSE_POLL(Request_get_status_some,
               (int count, const MPI_Request requests[], int *ended, int indices[], MPI_Status statuses[]),
               (count, requests, ended, indices, statuses), PUT_FOR_SOME, *ended != 0,
               *ended != MPI_UNDEFINED && succeeds_anew(*ended), put_all_ended(phrase, *ended, indices, statuses));
#endif
