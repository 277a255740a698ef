/* Defines MPI functions, and turns their arguments into fields that are the same for every MPI. */
#ifndef MPISIM_INTERPOSE_H
#define MPISIM_INTERPOSE_H

#include "call.h"
#include "versions.h"

/* The library's own function: LIBRARY(Comm_rank)(comm, &rank). */
#define LIBRARY(name) \
    __extension__({ \
        static struct call used = NAMED("MPI_" #name); \
        (__typeof__(&PMPI_##name))real_function(&used); \
    })

#ifdef OPEN_MPI
/* Open MPI's constants are addresses in its library, which a shell would fail to resolve. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) \
    __extension__({ \
        static void *address; \
        (type)(address ? address : (address = find_variable(#global))); \
    })
#endif

/* Some Fortran bindings call MPI_Send and some PMPI_Send, so both names are taken. */
#define ALSO_FOR_PROFILING(symbol) EXPORTED __typeof__(symbol) P##symbol __attribute__((alias(#symbol)))
#define ALSO_AS_PMPI(name) ALSO_FOR_PROFILING(MPI_##name)

/* What a file's functions do before anything else. */
#define PROLOGUE NOTHING
/* What they do once, if they are recorded, before they put their arguments. */
#define PREPARATION NOTHING

/* Defines a function. `start` writes its arguments, and `finish` what came of it, which `succeeded` or not. */
#define DEFINE_CALL(prefix, name, parameters, arguments, start, finish) \
    EXPORTED int prefix##name parameters { \
        static struct call call = NAMED(#prefix #name); \
        PROLOGUE; \
        bool is_recorded = enter(&call, CALLER); \
        __typeof__(&prefix##name) real = (__typeof__(&prefix##name))real_function(&call); \
        if (RARELY(!is_recorded)) { \
            return real arguments; \
        } \
        PREPARATION; \
        start; \
        int code = real arguments; \
        bool succeeded = USUALLY(code == MPI_SUCCESS) || took_effect(code); \
        finish; \
        return code; \
    } \
    ALSO_FOR_PROFILING(prefix##name)

#define RESULTS(flags, after) (succeeded ? INTERN(flags, after) : refusal())

#define INTERPOSE_AS(prefix, name, parameters, arguments, before, after) \
    DEFINE_CALL(prefix, name, parameters, arguments, about_to_block(INTERN(recorder.opening, before)), \
                leave(RESULTS(0, after)))

/* Defines MPI_name. `before` puts its arguments in `phrase`, and `after` its results. Each may run twice. */
#define INTERPOSE(...) INTERPOSE_AS(MPI_, __VA_ARGS__)

/* A loop may make the same poll at several sites, so the hash leaves the site out. */
#define START_POLL(before) \
    do { \
        struct phrase spelled = new_phrase(true); \
        struct phrase *phrase = &spelled; \
        (mix(phrase, call.number, NUMBER_FACTOR), spell(recorder.opening), before); \
        about_to_poll(&call, phrase); \
    } while (false)

#define FINISH_POLL(found, is_news, after) \
    if (succeeded && !((found) && (is_news))) { \
        leave_missed((found) ? NO_NEWS : 0); \
    } else { \
        unsigned flags = keep_poll(); \
        leave_kept(RESULTS(flags, after)); \
    }

/* Likewise for a call that returns at once, having `found` something or not. A loop may go on finding what it has
 * found before, so a success is kept only if it `is_news`. */
#define INTERPOSE_POLL(name, parameters, arguments, before, found, is_news, after) \
    DEFINE_CALL(MPI_, name, parameters, arguments, START_POLL(before), FINISH_POLL(found, is_news, after))

#define LIST(...) __VA_ARGS__

/* Defines a call and its twin that takes a request as well. */
#define INTERPOSE_TWINS(name, twin, parameters, arguments, before) \
    INTERPOSE(name, parameters, arguments, before, NOTHING); \
    INTERPOSE(twin, (LIST parameters, MPI_Request * request), (LIST arguments, request), before, \
              put_request(phrase, request))

/* Calls that take counts are compiled twice: see large_counts.c. */
#ifdef LARGE_COUNTS
#define SIZED(name) name##_c
typedef MPI_Count count_type;
typedef MPI_Aint offset_type;
#else
#define SIZED(name) name
typedef int count_type;
typedef int offset_type;
#endif

/* A rank or a tag is put as one of these, or as FIRST_NUMBER more than it is. */
enum { INVALID, NOBODY, ANY, FIRST_NUMBER };

/* Whether a call that returned this error still matched or ended something. */
static inline __attribute__((cold)) bool took_effect(int code) {
    int kind = MPI_ERR_OTHER;
    LIBRARY(Error_class)(code, &kind);
    return kind == MPI_ERR_TRUNCATE || kind == MPI_ERR_IN_STATUS;
}

/* The results of a call that returned an error, and did nothing. */
static inline __attribute__((cold)) unsigned refusal(void) {
    return INTERN(FAILED, NOTHING);
}

/* A handle, which is an integer in MPICH and a pointer in Open MPI, is only ever compared with
 * others. So it is spelled as its difference in bits from a usual one, which is short. */
struct usual {
    uintptr_t comm;
    uintptr_t request;
    uintptr_t address;
};

SHARED struct usual usual;

INLINE void put_difference(struct phrase *phrase, uintptr_t value, uintptr_t *first) {
    if (!phrase->is_spelled) {
        mix(phrase, value, HANDLE_FACTOR);
        return;
    }
    if (!*first) {
        *first = value | 1U;
    }
    put(phrase, value ^ *first);
}

/* A communicator or a window. */
#define put_handle(phrase, handle) put(phrase, (uintptr_t)(handle) ^ usual.comm)
/* A request, or the message of a matched probe. */
#define put_ticket(phrase, handle) put_difference(phrase, (uintptr_t)(handle), &usual.request)

/* Requests that are complete from the start may share a handle. Its address tells them apart. */
INLINE void put_request(struct phrase *phrase, const MPI_Request *request) {
    put_ticket(phrase, request ? *request : MPI_REQUEST_NULL);
    put_difference(phrase, (uintptr_t)request, &usual.address);
}

INLINE void put_envelope(struct phrase *phrase, int peer, int tag) {
    if (!phrase->is_spelled) {
        mix(phrase, (uint64_t)(uint32_t)peer << 32U | (uint32_t)tag, ENVELOPE_FACTOR);
        return;
    }
    if (peer == MPI_ANY_SOURCE || peer == MPI_PROC_NULL) {
        put(phrase, peer == MPI_ANY_SOURCE ? ANY : NOBODY);
    } else {
        put(phrase, peer < 0 ? INVALID : FIRST_NUMBER + (uint64_t)peer);
    }
    if (tag == MPI_ANY_TAG) {
        put(phrase, ANY);
    } else {
        put(phrase, tag < 0 ? INVALID : FIRST_NUMBER + (uint64_t)tag);
    }
}

INLINE void put_match(struct phrase *phrase, const MPI_Status *status) {
    put_envelope(phrase, status->MPI_SOURCE, status->MPI_TAG);
}

/* The sizes of the predefined types that were used last. A derived type's handle may be reused. */
enum { KNOWN_TYPES = 32 };
struct known_type {
    MPI_Datatype type;
    bool is_predefined;
    uint64_t size;
};

SHARED struct known_type known_types[KNOWN_TYPES];

/* types.c: asks the library for a type's size, and notes it in `known`. */
uint64_t ask_size(MPI_Datatype type, struct known_type *known);

/* The bytes that travel, without the gaps of a derived type. */
INLINE uint64_t bytes_of(MPI_Count count, MPI_Datatype type) {
    struct known_type *known = &known_types[((uint32_t)(uintptr_t)type * 0x9e3779b1U >> 27U) % KNOWN_TYPES];
    if (RARELY(count <= 0)) {
        return 0;
    }
    return (uint64_t)count *
           (RARELY(known->type != type || !known->is_predefined) ? ask_size(type, known) : known->size);
}

/* The program's status or, if it ignores that, one to learn the match from. */
INLINE MPI_Status *readable(MPI_Status *status) {
    static MPI_Status spare;
    return status == MPI_STATUS_IGNORE ? &spare : status;
}

/* lifetime.c: this rank, and how many there are. */
SHARED int world_rank;
SHARED int world_size;

/* arrays.c: has the spool hold a long array of requests, and gives its hash. For a short one it gives 0. */
uint64_t keep_array(int count, const MPI_Request *requests, bool is_poll);

/* endings.c: from now on, what ends this rank is noted. */
void watch_for_endings(void);

/* communicators.c: the size of a group, then its members' world ranks. */
void put_group(struct phrase *phrase, MPI_Group group);

#endif
