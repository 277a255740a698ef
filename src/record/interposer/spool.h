/* A rank's spool: a file that is mapped, so that what is stored in it outlives the process.
 *
 * ../spool.rs reads it. It is a `struct header` and then entries, up to a zero byte. A call is two events:
 *
 *     its start:   the phrase of its number, site and arguments, and the ticks of the program's work before it
 *     its return:  the phrase of its flags and results, and the ticks in it
 *
 * Stores and fresh pages are most of what recording costs, and programs repeat themselves. So a phrase, which is
 * a list of numbers, is spelled once and kept in a slot. An event is four bytes, lowest first, with three fields: its
 * slot, its ticks, and 0 for a start or IS_RETURN. A return with the slot that last followed its start's slot needs
 * no event: one more than its ticks replaces the start's 0. Every other entry begins with an `enum mark`, which no
 * event does. An entry's first byte is stored last.
 */
#ifndef MPISIM_SPOOL_H
#define MPISIM_SPOOL_H

#include "clock.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NODE_BYTES = 256, ENDING_BYTES = 128, EVENT_BYTES = 4 };

/* An event's fields. */
enum { SLOT_BITS = 11, SLOTS = 1 << SLOT_BITS, TICK_BITS = 11, RETURN_SHIFT = SLOT_BITS + TICK_BITS, IS_RETURN = 1023 };
enum { LONG_TICKS = 1 << TICK_BITS };

/* The first number of a start's phrase is its call's number, with its site's above these bits. */
enum { CALL_BITS = 16 };

enum { KEPT_ARRAYS = 256 };
/* In place of a count of requests. The hash of a kept array follows. */
#define KEPT_ARRAY ((uint64_t)1 << 32U)

/* Why a rank's recording stopped early. */
enum trouble { NO_TROUBLE, CONCURRENT_CALLS, NO_ROOM };

/* What is ending a rank, and what the header's number and text then hold. */
enum ending {
    NO_ENDING,
    /* Its error code. */
    ABORT,
    /* The text of its class. */
    ERROR_RAISED,
    /* Its number and its name. */
    SIGNAL,
    EXIT,
};

struct header {
    char version[8];
    uint64_t rank;
    uint64_t ranks;
    uint64_t trouble;
    struct clock_facts clock;
    /* Whether the kernel tells how long a thread has waited for a core. */
    uint64_t knows_core_waits;
    /* The number of the poll that the rank is in, or 0. A poll's start is held back until it has returned. */
    uint64_t open_poll;
    /* Whether MPI_Finalize has returned. */
    uint64_t is_finalized;
    uint64_t ending;
    int64_t ending_number;
    char ending_text[ENDING_BYTES];
    char node[NODE_BYTES];
};

enum mark {
    /* Then letters as a phrase: the name of the next unused call number, from 1. */
    NAME = 1,
    /* Then numbers and a zero byte: the phrase that the next event's slot holds from now on. */
    PHRASE,
    /* Then a number of ticks to add to the next event's. */
    LONG_TIME,
    /* Then a `struct spin`, in place of the return of a poll that found nothing. */
    MISS,
    /* Then the number of the next event's ticks in which the thread was ready to run and had no core. */
    WITHOUT_CORE,
    /* Then frames as a phrase, innermost first: those of the next unused site number, from 1. A frame is a line, an
     * offset, and two texts that each end with the number 0. They are a source file and a function or, if the line is
     * 0, a binary and its build ID. */
    SITE,
    /* Then a phrase that makes a long array of requests of an earlier one: which of the kept ones that is, the new
     * one's hash and address, the size of a request, and the usual address. Edits follow, in the order of their
     * positions. Each is a position, and twice the number of requests to remove there, plus one if a request follows
     * that is to be inserted. */
    ARRAY,
    /* A poll is always spelled, and has this slot, because it may be taken back. */
    POLL_SLOT,
    /* The least first byte of any other slot. */
    FIRST_SLOT,
};

enum flag {
    FAILED = 4,
    /* The same poll has missed before, and only misses have come since. */
    REPEATED = 16,
    /* The poll succeeded, but only with what the program had seen before. It is kept as a miss. */
    NO_NEWS = 32,
};

/* All the tries of a poll that missed. */
struct __attribute__((packed)) spin {
    uint8_t flags;
    /* Their ticks, with those between them, in three parts. */
    uint64_t working;
    uint64_t waiting;
    uint64_t without_core;
    uint64_t tries;
    /* How many misses had been written, since any other call, at the latest try. It shows which polls share a loop. */
    uint64_t misses_by_last_try;
    /* The sum of the squares of the gaps that make up `working`. It shows how evenly the tries were spread. */
    double working_squares;
};

struct spool {
    struct header *header;
    /* Where the next entry or number goes. All bytes from here on are zero. */
    uint8_t *next;
    /* Beyond this there is still room for a few numbers and events. */
    uint8_t *end;
    /* The first byte of the entries that are held back, or NULL. It moves when the mapping does. */
    uint8_t *draft;
    /* The place from which the file stays mapped, or 0: that of the first poll to miss since any other call. */
    uint64_t pinned;
    /* The file could grow no more, so what is written is thrown away. */
    bool is_full;
    /* The rank has reached MPI_Finalize. Only the header is still mapped. */
    bool is_closed;
};

SHARED struct spool spool;

/* Creates this rank's file in `folder`. On failure, errno says why. */
bool spool_create(const char *folder, int rank, int ranks);
/* Gives back the unused end of the file, and closes it. */
void spool_close(void);
/* Makes room for more. If there is none, recording stops. */
void spool_grow(void);
/* The place in the file of `spool.next`, which stays the same when the mapping moves. */
uint64_t spool_place(void);
/* The bytes at a place that is pinned. */
uint8_t *spool_at(uint64_t place);

/* Starts an entry. It and those that follow are held back until `publish_draft`, or dropped by `discard_draft`. */
void open_draft(void);
void publish_draft(enum mark mark);
void discard_draft(void);
void spell(uint64_t number);
/* Spells each byte as a number. */
void spell_text(const char *text);
/* Writes a LONG_TIME or a WITHOUT_CORE, unless `ticks` is 0. */
void write_ticks(enum mark mark, uint64_t ticks);

INLINE void make_room(void) {
    if (RARELY(spool.next >= spool.end)) {
        spool_grow();
    }
}

/* One store, so that a kill leaves all of the event or none. */
INLINE void store_event(uint8_t *place, uint32_t event) {
    struct __attribute__((packed)) event {
        volatile uint32_t bytes;
    };
    ((struct event *)place)->bytes = htole32(event);
}

/* Writes an event, and gives it. */
INLINE uint32_t write_event(uint32_t event) {
    uint8_t *next = spool.next;
    store_event(next, event);
    spool.next = next + EVENT_BYTES;
    return event;
}

#endif
