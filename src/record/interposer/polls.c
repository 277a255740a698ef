/* Folds the repeats of a poll that finds nothing into its first record. */
#include "call.h"

enum {
    /* A gap this short between two polls is the loop itself. */
    SPIN_NANOSECONDS = 2000,
    /* How many different polls one loop may make and still be folded. */
    MAX_POLLS = 4096,
};

/* The different polls that have missed since anything else happened. */
static struct poll {
    uint64_t signature;
    /* Of its `struct spin`. */
    uint64_t place;
} polls[MAX_POLLS];
static size_t poll_count;
static size_t poll_hint;
/* That of the open record. */
static uint64_t signature;

void about_to_poll(const struct phrase *arguments) {
    poll_count = spool.pinned ? poll_count : 0;
    signature = arguments->hash;
    end_spelling();
    write_event(POLL_SLOT, gap());
}

/* A loop makes its polls in the same order each time, so the search starts after the last hit. */
static const struct poll *earlier_miss(void) {
    for (size_t tried = 0; tried < poll_count; tried++) {
        poll_hint = poll_hint + 1 < poll_count ? poll_hint + 1 : 0;
        if (polls[poll_hint].signature == signature) {
            return &polls[poll_hint];
        }
    }
    return NULL;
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
    poll_count %= MAX_POLLS;
    polls[poll_count++] = (struct poll){signature, spool_place()};
    spool.pinned = polls[0].place;
    recorder.left = now();
    *(struct spin *)spool.next = (struct spin){0, 0, since(recorder.entered, recorder.left)};
    spool.next += sizeof(struct spin);
    publish_draft(PHRASE);
}

unsigned keep_poll(void) {
    publish_draft(PHRASE);
    return earlier_miss() ? REPEATED : 0;
}

void leave_missed(void) {
    const struct poll *earlier = earlier_miss();
    if (earlier) {
        fold_into((struct spin *)spool_at(earlier->place));
    } else {
        keep_miss();
    }
    admit_next_call();
}
