/* What is not on a call's usual path: the start and end of recording, threads, names and slots. */
#include "call.h"

struct recorder recorder;
struct slot slots[SLOTS];

static bool occupied;
static struct call *first_nested;
static THREAD_LOCAL bool within_call;

void start_recording(bool threaded) {
    spool.header->clock = choose_clock();
    spool.header->knows_core_waits = watch_own_core();
    recorder.left = now();
    __atomic_store_n(&recorder.gate, threaded ? GUARDED : OPEN, __ATOMIC_RELEASE);
}

void stop_recording(void) {
    __atomic_store_n(&recorder.gate, CLOSED, __ATOMIC_RELAXED);
    spool_close();
}

bool claim_spool(void) {
    if (within_call || __atomic_load_n(&spool.header->trouble, __ATOMIC_RELAXED)) {
        return false;
    }
    if (__atomic_exchange_n(&occupied, true, __ATOMIC_ACQUIRE)) {
        __atomic_store_n(&spool.header->trouble, CONCURRENT_CALLS, __ATOMIC_RELAXED);
        return false;
    }
    within_call = true;
    return true;
}

void release_spool(void) {
    within_call = false;
    __atomic_store_n(&occupied, false, __ATOMIC_RELEASE);
}

void introduce(struct call *call) {
    static uint16_t names;
    open_draft();
    spell_text(call->name);
    end_spelling();
    publish_draft(NAME);
    call->number = ++names;
}

unsigned assign_slot(uint64_t hash) {
    unsigned slot = slot_of(hash);
    /* The choice is as good as random, and differs from one try to the next. */
    if (slots[slot].hash && (spool_place() * NUMBER_FACTOR) >> 63U) {
        slot ^= OTHER_SLOT;
    }
    slots[slot].hash = hash;
    /* If this is for a return, its spelling will stand between the start and it. */
    slots[recorder.start % SLOTS].followed_by = 0;
    return slot;
}

void note_nested(struct call *call) {
    if (!spool.header || __atomic_load_n(&spool.header->trouble, __ATOMIC_RELAXED) ||
        recorder.calling_back != recorder.entered) {
        return;
    }
    if (call->nested++ == 0) {
        call->next_nested = first_nested;
        first_nested = call;
    }
}

void write_nested(struct caller caller) {
    for (struct call *call = first_nested; call; call = call->next_nested) {
        for (uint64_t left = call->nested; left > 0 && enter_bare(call, caller); left--) {
            leave(INTERN(FAILED, NOTHING));
        }
    }
}

void write_long_gap(void) {
    recorder.gap_without_core = ticks_without_core(recorder.left, recorder.entered, false);
    write_ticks(LONG_TIME, gap());
    write_ticks(WITHOUT_CORE, recorder.gap_without_core);
}

void write_whole_return(unsigned results) {
    slots[recorder.start % SLOTS].followed_by = results;
    uint64_t ticks = recorder.left - recorder.entered;
    if (ticks >= LONG_TICKS || recorder.left >= recorder.next_check) {
        /* A handler of a signal may have jumped back into the program, which shows only now. */
        withdraw_ending();
        write_ticks(WITHOUT_CORE, ticks_without_core(recorder.entered, recorder.left, true));
        recorder.left = now();
        write_ticks(LONG_TIME, since(recorder.entered, recorder.left));
        ticks = 0;
    }
    write_event(results | (uint32_t)ticks << SLOT_BITS | (uint32_t)IS_RETURN << RETURN_SHIFT);
}

bool enter_bare(struct call *call, struct caller caller) {
    bool is_recorded = enter(call, caller);
    if (is_recorded) {
        about_to_block(INTERN(recorder.opening, NOTHING));
    }
    return is_recorded;
}

void leave_bare(void) {
    leave(INTERN(0, NOTHING));
}
