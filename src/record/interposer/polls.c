/* Folds the repeats of a poll that finds nothing into its first record. */
#include "call.h"

enum {
    /* A gap this short between two polls is the loop itself. */
    SPIN_NANOSECONDS = 2000,
    /* How many different polls one loop may make and still be folded. */
    MAX_POLLS = 4096,
};

struct poll {
    uint64_t signature;
    /* Of a miss's `struct spin`. */
    uint64_t place;
};

struct polls {
    size_t count;
    size_t hint;
    struct poll all[MAX_POLLS];
};

/* The different polls that have missed since anything else happened. */
static struct polls misses;
/* How many have been written since then, which may be more than `misses` holds. */
static uint64_t misses_written;
/* Those that have succeeded since any call but a poll. */
static struct polls successes;
/* How many polls have not followed a miss. */
static uint64_t loops;
/* That of the open record. */
static uint64_t signature;

uint64_t present_loop(void) {
    return spool.pinned ? loops : loops + 1;
}

void about_to_poll(const struct call *call, const struct phrase *arguments) {
    if (!spool.pinned) {
        loops++;
        misses.count = 0;
        misses_written = 0;
    }
    spool.header->open_poll = call->number;
    recorder.gap_without_core = 0;
    successes.count = recorder.start % SLOTS == POLL_SLOT ? successes.count : 0;
    signature = arguments->hash;
    end_spelling();
    about_to_block(POLL_SLOT);
}

/* A loop makes its polls in the same order each time, so the search starts after the last hit. */
static const struct poll *find_among(struct polls *polls, uint64_t wanted) {
    for (size_t tried = 0; tried < polls->count; tried++) {
        polls->hint = polls->hint + 1 < polls->count ? polls->hint + 1 : 0;
        if (polls->all[polls->hint].signature == wanted) {
            return &polls->all[polls->hint];
        }
    }
    return NULL;
}

static void add_to(struct polls *polls, uint64_t added) {
    polls->count %= MAX_POLLS;
    polls->all[polls->count++] = (struct poll){added, spool_place()};
}

bool succeeds_anew(int result) {
    uint64_t success = signature + (uint64_t)result;
    bool is_new = !find_among(&successes, success);
    if (is_new) {
        add_to(&successes, success);
    }
    return is_new;
}

/* Whether the program worked for these ticks between two polls, and did not just go round its loop or sleep. */
static bool was_work(uint64_t ticks) {
    static uint64_t processor_time;
    uint64_t nanoseconds = (uint64_t)((double)ticks * spool.header->clock.nanoseconds_per_tick);
    if (nanoseconds < SPIN_NANOSECONDS) {
        return false;
    }
    uint64_t earlier = processor_time;
    processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    return processor_time - earlier > nanoseconds / 2;
}

/* Adds the open call to the tries of its poll, and reads the clock for its return. */
static void add_try(struct spin *spin) {
    uint64_t without_core = 0;
    recorder.left = now();
    if (recorder.left - recorder.entered >= LONG_TICKS || recorder.left >= recorder.next_check) {
        without_core = ticks_without_core(recorder.entered, recorder.left, true);
        recorder.left = now();
    }
    spin->waiting += since(recorder.entered + without_core, recorder.left);
    spin->without_core += without_core;
    spin->tries++;
    spin->misses_by_last_try = misses_written;
}

/* Adds the open record's time to an earlier miss of the same poll, so that spinning takes no room. */
static void fold_into(struct spin *spin) {
    uint64_t between = gap() - recorder.gap_without_core;
    uint64_t work = was_work(between) ? between : 0;
    discard_draft();
    spin->flags |= REPEATED;
    spin->working += work;
    spin->working_squares += (double)work * (double)work;
    spin->waiting += between - work;
    spin->without_core += recorder.gap_without_core;
    add_try(spin);
}

static void keep_miss(uint8_t flags) {
    make_room();
    *spool.next++ = MISS;
    add_to(&misses, signature);
    misses_written++;
    spool.pinned = misses.all[0].place;
    struct spin *spin = (struct spin *)spool.next;
    *spin = (struct spin){.flags = flags};
    add_try(spin);
    spool.next += sizeof *spin;
    publish_draft(PHRASE);
}

unsigned keep_poll(void) {
    publish_draft(PHRASE);
    return find_among(&misses, signature) ? REPEATED : 0;
}

static void end_poll(void) {
    spool.header->open_poll = 0;
    admit_next_call();
}

void leave_kept(unsigned results) {
    write_return(results);
    end_poll();
}

void leave_missed(uint8_t flags) {
    const struct poll *earlier = find_among(&misses, signature);
    if (earlier) {
        fold_into((struct spin *)spool_at(earlier->place));
    } else {
        keep_miss(flags);
    }
    end_poll();
}
