/* Measures the processor's tick, and the cost of reading the clock. */
#include "clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { TRIALS = 16, READINGS = 64, MEASURING_NANOSECONDS = 500000 };

bool reads_counter;

#ifdef __x86_64__
/* The kernel keeps its own time by the counter only if that is steady, and the same on every core. */
static bool kernel_trusts_ticks(void) {
    char source[sizeof "tsc\n"] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    if (!file) {
        return false;
    }
    bool trusts = fgets(source, sizeof source, file) && strcmp(source, "tsc\n") == 0;
    (void)fclose(file);
    return trusts;
}

struct instant {
    uint64_t count;
    uint64_t nanoseconds;
};

/* Both clocks at once: of several tries, the one that nothing interrupted. */
static struct instant read_both(void) {
    struct instant best = {0, 0};
    uint64_t narrowest = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t count = __builtin_ia32_rdtsc();
        uint64_t nanoseconds = read_clock(CLOCK_MONOTONIC);
        uint64_t width = __builtin_ia32_rdtsc() - count;
        if (width < narrowest) {
            narrowest = width;
            best = (struct instant){count, nanoseconds};
        }
    }
    return best;
}

static double measure_tick(void) {
    struct instant first = read_both();
    struct instant last = first;
    while (last.nanoseconds - first.nanoseconds < MEASURING_NANOSECONDS) {
        last = read_both();
    }
    return COUNTS_PER_TICK * (double)(last.nanoseconds - first.nanoseconds) / (double)(last.count - first.count);
}
#endif

static double measure_reading(void) {
    /* A clock may move in steps as long as a reading takes, so readings are timed in batches. */
    uint64_t cost = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t first = now();
        volatile uint64_t last = first;
        for (int reading = 0; reading < READINGS; reading++) {
            last = now();
        }
        uint64_t batch = since(first, last);
        cost = batch < cost ? batch : cost;
    }
    return (double)cost / READINGS;
}

struct clock_facts choose_clock(void) {
    double nanoseconds_per_tick = NANOSECONDS_PER_TICK;
#ifdef __x86_64__
    if (kernel_trusts_ticks()) {
        reads_counter = true;
        nanoseconds_per_tick = measure_tick();
    }
#endif
    return (struct clock_facts){nanoseconds_per_tick, measure_reading()};
}
