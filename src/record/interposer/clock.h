/* A monotonic clock that is cheap enough to read twice in every call. */
#ifndef MPISIM_CLOCK_H
#define MPISIM_CLOCK_H

#include "inline.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* A tick is a few nanoseconds, so that an event's times fit in few bits. Readings are rounded, so nothing drifts. */
enum { COUNTS_PER_TICK = 16, NANOSECONDS_PER_TICK = 8 };

/* Whether ticks come from the processor's counter, and not from the system's clock. */
SHARED bool reads_counter;

/* What turns ticks into time, once the program has ended. */
struct clock_facts {
    double nanoseconds_per_tick;
    /* The ticks between two readings made back to back. */
    double reading_ticks;
};

struct clock_facts choose_clock(void);

INLINE uint64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

INLINE uint64_t now(void) {
#ifdef __x86_64__
    if (USUALLY(reads_counter)) {
        return __builtin_ia32_rdtsc() / COUNTS_PER_TICK;
    }
#endif
    return read_clock(CLOCK_MONOTONIC) / NANOSECONDS_PER_TICK;
}

/* The processor may read its counter a little out of order. */
INLINE uint64_t since(uint64_t earlier, uint64_t later) {
    return later > earlier ? later - earlier : 0;
}

#endif
