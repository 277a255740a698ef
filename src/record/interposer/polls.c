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
/* Those that have succeeded since any call but a poll. */
static struct polls successes;
/* The place in the spool after the last poll. */
static uint64_t end_of_polls;
/* That of the open record. */
static uint64_t signature;

void about_to_poll(const struct phrase *arguments) {
    misses.count = spool.pinned ? misses.count : 0;
    successes.count = spool_place() - (uint64_t)(spool.next - spool.draft) == end_of_polls ? successes.count : 0;
    signature = arguments->hash;
    end_spelling();
    about_to_block(POLL_SLOT);
}

/* A loop makes its polls in the same order each time, so the search starts after the last hit. */
static const struct poll *find_among(struct polls *polls) {
    for (size_t tried = 0; tried < polls->count; tried++) {
        polls->hint = polls->hint + 1 < polls->count ? polls->hint + 1 : 0;
        if (polls->all[polls->hint].signature == signature) {
            return &polls->all[polls->hint];
        }
    }
    return NULL;
}

static void add_to(struct polls *polls) {
    polls->count %= MAX_POLLS;
    polls->all[polls->count++] = (struct poll){signature, spool_place()};
}

bool succeeds_anew(void) {
    bool is_new = !find_among(&successes);
    if (is_new) {
        add_to(&successes);
    }
    return is_new;
}

/* Whether the program worked between two polls, and did not just go round its loop or sleep. */
static bool gap_was_work(void) {
    static uint64_t processor_time;
    uint64_t nanoseconds = (uint64_t)((double)gap() * spool.header->clock.nanoseconds_per_tick);
    if (nanoseconds < SPIN_NANOSECONDS) {
        return false;
    }
    uint64_t earlier = processor_time;
    processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    return processor_time - earlier > nanoseconds / 2;
}

/* Adds the open record's time to an earlier miss of the same poll, so that spinning takes no room. */
static void fold_into(struct spin *spin) {
    uint64_t between = gap();
    uint64_t work = gap_was_work() ? between : 0;
    discard_draft();
    recorder.left = now();
    spin->flags = REPEATED;
    spin->working += work;
    spin->waiting += between - work + since(recorder.entered, recorder.left);
}

static void keep_miss(void) {
    make_room();
    *spool.next++ = MISS;
    add_to(&misses);
    spool.pinned = misses.all[0].place;
    recorder.left = now();
    *(struct spin *)spool.next = (struct spin){0, 0, since(recorder.entered, recorder.left)};
    spool.next += sizeof(struct spin);
    publish_draft(PHRASE);
}

unsigned keep_poll(void) {
    publish_draft(PHRASE);
    return find_among(&misses) ? REPEATED : 0;
}

void leave_kept(unsigned results) {
    write_return(results);
    end_of_polls = spool_place();
    admit_next_call();
}

void leave_missed(void) {
    const struct poll *earlier = find_among(&misses);
    if (earlier) {
        fold_into((struct spin *)spool_at(earlier->place));
    } else {
        keep_miss();
    }
    end_of_polls = spool_place();
    admit_next_call();
}
