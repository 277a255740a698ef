/* What every interposed function shares: finding the MPI library, and one record for each call.
 *
 * This library is preloaded into every process of a launch, shells included. So it is not linked
 * against MPI, has no constructor, and does nothing until MPI_Init is called.
 */
#ifndef MPISIM_CALL_H
#define MPISIM_CALL_H

#include "clock.h"
#include "phrase.h"
#include "sites.h"

#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void (*function)(void);

/* One MPI function. Its number stands for its name in the spool, and is 0 until its first use. */
struct call {
    const char *name;
    function real;
    uint16_t number;
    /* Other threads may be waiting for it, so it must not wait for them. */
    bool holds_lock;
    /* How often a callback has made it within another call, and the next function of which that is so. */
    uint64_t nested;
    struct call *next_nested;
};

#define NAMED(text) \
    { .name = (text) }

/* library.c */

/* The MPI library's own function of this name, such as "MPI_Send". Exits if there is none. */
function find_function(const char *name);
/* False for the stubs that stand in for MPI in a serial build. */
bool has_profiling_interface(void);
/* A variable of the MPI library, or NULL. */
void *find_variable(const char *name);

INLINE function real_function(struct call *call) {
    function real = __atomic_load_n(&call->real, __ATOMIC_RELAXED);
    if (RARELY(!real)) {
        real = find_function(call->name);
        __atomic_store_n(&call->real, real, __ATOMIC_RELAXED);
    }
    return real;
}

/* clues.c: leaves an empty file of this name, which says how far the process got towards being recorded. */
void leave_clue(const char *name);

/* core_waits.c */

/* Starts to measure for the calling thread. False if the kernel does not tell. */
bool watch_own_core(void);
/* The part of the call or gap that has just ended in which this thread was ready to run and had no core. */
uint64_t ticks_without_core(uint64_t from, uint64_t to, bool is_call);

/* endings.c: takes back what this thread has noted as the rank's ending, since it has lived on. */
void withdraw_ending(void);

/* call.c */

/* Whether a call may open a record. */
enum gate {
    /* Nothing is being recorded, or another call is open. */
    CLOSED,
    OPEN,
    /* Calls may come from several threads at once, so each must claim the spool. */
    GUARDED,
};

struct recorder {
    enum gate gate;
    /* The event of the latest start. */
    uint32_t start;
    /* The first number of its phrase: the call and its site. */
    uint64_t opening;
    /* The clock at the latest start and return of a call. */
    uint64_t entered;
    uint64_t left;
    /* From this reading of the clock on, a return also checks for waits for a core. */
    uint64_t next_check;
    /* The part of the latest long gap in which the thread had no core. */
    uint64_t gap_without_core;
    /* `entered` for the latest call that runs the program's callbacks. Within any other, the library is the caller. */
    uint64_t calling_back;
};

SHARED struct recorder recorder;

/* Starts the clock. With `threaded`, calls may come from several threads at once. */
void start_recording(bool threaded);
void stop_recording(void);
/* Takes the spool for this thread, unless it or another is in a call. */
bool claim_spool(void);
void release_spool(void);
/* Gives a call its number. */
void introduce(struct call *call);
/* Counts a call that was not let in, if a callback of the program has made it. */
void note_nested(struct call *call);
/* Writes each of those as a call that failed, so that the trace names it among what it lacks. */
void write_nested(struct caller caller);
/* Writes the gap before the open call, which is too long for the field of an event. */
void write_long_gap(void);
/* Writes a return that cannot be put in the event of its start. */
void write_whole_return(unsigned results);

INLINE enum gate gate(void) {
    return __atomic_load_n(&recorder.gate, __ATOMIC_ACQUIRE);
}

/* Says that the open call runs the callbacks of attributes, or an error handler. */
INLINE void may_call_back(void) {
    recorder.calling_back = recorder.entered;
}

/* The program's own time before the open call. */
INLINE uint64_t gap(void) {
    return since(recorder.left, recorder.entered);
}

/* Whether to record this call. If so, it must end with one of the ways to leave. */
INLINE bool enter(struct call *call, struct caller caller) {
    if (USUALLY(gate() == OPEN)) {
        recorder.gate = CLOSED;
    } else if (gate() == CLOSED || !claim_spool()) {
        note_nested(call);
        return false;
    }
    recorder.entered = now();
    if (RARELY(!call->number)) {
        introduce(call);
    }
    recorder.opening = (uint64_t)site_of(caller, !call->holds_lock) << CALL_BITS | call->number;
    make_room();
    return true;
}

/* Writes the call's start, so that its arguments survive a crash or a kill inside it. */
INLINE void about_to_block(unsigned arguments) {
    uint64_t ticks = recorder.entered - recorder.left;
    if (RARELY(ticks >= LONG_TICKS)) {
        write_long_gap();
        ticks = 0;
    }
    recorder.start = write_event(arguments | (uint32_t)ticks << SLOT_BITS);
}

INLINE void admit_next_call(void) {
    if (RARELY(gate() == GUARDED)) {
        release_spool();
    } else if (USUALLY(!spool.is_full)) {
        recorder.gate = OPEN;
    }
}

INLINE void write_return(unsigned results) {
    spool.pinned = 0;
    /* The clock is read last, so that the recorder's work does not pass for the program's. */
    recorder.left = now();
    uint64_t ticks = recorder.left - recorder.entered;
    if (USUALLY(slots[recorder.start % SLOTS].followed_by == results) && USUALLY(ticks < IS_RETURN - 1) &&
        USUALLY(recorder.left < recorder.next_check)) {
        store_event(spool.next - EVENT_BYTES, recorder.start | (uint32_t)(ticks + 1) << RETURN_SHIFT);
    } else {
        write_whole_return(results);
    }
}

/* Writes the return of the call that `enter` let in. */
INLINE void leave(unsigned results) {
    write_return(results);
    admit_next_call();
}

/* `enter` with `about_to_block`, for a call of which only the name and the times are kept. */
bool enter_bare(struct call *call, struct caller caller);
/* `leave`, for a call without results. */
void leave_bare(void);

/* polls.c: for a call that may find nothing and be tried again. */

/* The number, from 1, of the run of misses that a poll would belong to if it were made now. */
uint64_t present_loop(void);
/* In place of `about_to_block`, once the arguments are spelled. */
void about_to_poll(const struct call *call, const struct phrase *arguments);
/* Keeps the start of a poll that did not miss, and gives the flags for its return. */
unsigned keep_poll(void);
/* Whether this poll's success is its first with this result since any call but a poll. */
bool succeeds_anew(int result);
/* In place of `leave`, for a poll that was kept and for one that found nothing. */
void leave_kept(unsigned results);
void leave_missed(uint8_t flags);

#endif
