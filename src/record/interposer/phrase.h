/* Gathers a call's arguments or results, and spells them in the spool unless a slot holds them already. */
#ifndef MPISIM_PHRASE_H
#define MPISIM_PHRASE_H

#include "spool.h"

/* Two phrases are taken to be the same if their 64-bit hashes are. */
struct phrase {
    uint64_t hash;
    /* Whether its numbers go to the spool as well. */
    bool is_spelled;
};

struct slot {
    /* That of its phrase. */
    uint64_t hash;
    /* The slot of the last return from a call that started with this one, or 0. */
    unsigned followed_by;
};

SHARED struct slot slots[SLOTS];

INLINE struct phrase new_phrase(bool is_spelled) {
    if (is_spelled) {
        open_draft();
    }
    return (struct phrase){0x243f6a8885a308d3U, is_spelled};
}

/* Some fields are hashed as MPI gave them, and only converted to be spelled. Each such kind has its own odd factor,
 * so that it cannot pass for another with the same bits. */
#define NUMBER_FACTOR 0x9e3779b97f4a7c15U
#define ENVELOPE_FACTOR 0xbf58476d1ce4e5b9U
#define HANDLE_FACTOR 0x94d049bb133111ebU

INLINE void mix(struct phrase *phrase, uint64_t bits, uint64_t factor) {
    phrase->hash = ((phrase->hash << 29U | phrase->hash >> 35U) ^ bits) * factor;
}

INLINE void put(struct phrase *phrase, uint64_t number) {
    mix(phrase, number, NUMBER_FACTOR);
    if (phrase->is_spelled) {
        spell(number);
    }
}

INLINE void end_spelling(void) {
    *spool.next++ = 0;
}

INLINE unsigned slot_of(uint64_t hash) {
    unsigned slot = (unsigned)(hash >> (64U - SLOT_BITS));
    return (uint8_t)slot < FIRST_SLOT ? slot + FIRST_SLOT : slot;
}

/* A phrase may be in either of two slots, which differ in this bit, so that two do not displace each other forever. */
enum { OTHER_SLOT = SLOTS / 2 };

/* call.c: gives one of its two slots to a phrase that is in neither. */
unsigned assign_slot(uint64_t hash);

/* The slot of the phrase that is `first` and then `numbers`, an expression that puts them in `phrase`.
 * Both are evaluated once for the hash, and again if they must be spelled. */
#define INTERN(first, numbers) \
    __extension__({ \
        struct phrase gathered = new_phrase(false); \
        struct phrase *phrase = &gathered; \
        (put(phrase, first), numbers); \
        unsigned slot = slot_of(gathered.hash); \
        if (RARELY(slots[slot].hash != gathered.hash) && slots[slot ^= OTHER_SLOT].hash != gathered.hash) { \
            slot = assign_slot(gathered.hash); \
            gathered = new_phrase(true); \
            (put(phrase, first), numbers); \
            end_spelling(); \
            publish_draft(PHRASE); \
        } \
        slot; \
    })

#define NOTHING (void)0

#endif
