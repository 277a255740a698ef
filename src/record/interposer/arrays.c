/* Spells a long array of requests as its difference from an earlier one.
 *
 * A program that ends its requests one at a time passes nearly the same array again and again.
 */
#include "interpose.h"

#include <stdlib.h>
#include <string.h>

enum { LONG_ARRAY = 64 };

/* What the spool's reader has of one array. */
struct array {
    uint64_t hash;
    uintptr_t address;
    MPI_Request *requests;
    size_t count;
    size_t capacity;
    /* When it was last used, by `uses`. */
    uint64_t used;
    /* The latest loop of polls that has used it. */
    uint64_t loop;
};

static struct array arrays[KEPT_ARRAYS];
static size_t kept;
static uint64_t uses;

static uint64_t hash_of(const MPI_Request *requests, size_t count) {
    struct phrase phrase = new_phrase(false);
    put(&phrase, (uintptr_t)requests);
    for (size_t at = 0; at < count; at++) {
        put_ticket(&phrase, requests[at]);
    }
    return phrase.hash | 1U;
}

/* The one with this hash, or else the best to change. A loop of polls keeps its own, so that it spells nothing new. */
static struct array *choose(uint64_t hash, uintptr_t address) {
    struct array *near = NULL;
    struct array *oldest = arrays;
    for (struct array *array = arrays; array < arrays + kept; array++) {
        if (array->hash == hash) {
            return array;
        }
        bool holds_address = address - array->address < array->count * sizeof(MPI_Request);
        if (holds_address && array->loop != present_loop() && (!near || array->used > near->used)) {
            near = array;
        }
        oldest = array->used < oldest->used ? array : oldest;
    }
    if (near) {
        return near;
    }
    return kept < KEPT_ARRAYS ? &arrays[kept++] : oldest;
}

static void spell_edit(size_t at, size_t removed, const MPI_Request *inserted) {
    spell(at);
    spell(2 * removed + (inserted != NULL));
    if (inserted) {
        put_ticket(&(struct phrase){.is_spelled = true}, *inserted);
    }
}

/* A program may make an ended request null, put another in its place, or close the gap. */
static void spell_edits(const struct array *old, const MPI_Request *requests, size_t count) {
    size_t from = 0;
    /* Of the search for gaps that were closed. */
    size_t steps_left = old->count;
    for (size_t at = 0; at < count; at++, from++) {
        if (from >= old->count) {
            spell_edit(at, 0, &requests[at]);
        } else if (requests[at] != old->requests[from]) {
            size_t widest = requests[at] != MPI_REQUEST_NULL && old->count + at > count + from
                                ? (old->count + at) - (count + from)
                                : 0;
            size_t gap = 0;
            for (size_t width = 1; !gap && width <= widest && steps_left > 0; width++, steps_left--) {
                gap = old->requests[from + width] == requests[at] ? width : 0;
            }
            spell_edit(at, gap ? gap : 1, gap ? NULL : &requests[at]);
            from += gap;
        }
    }
    if (from < old->count) {
        spell_edit(count, old->count - from, NULL);
    }
}

static bool reserve(struct array *array, size_t count) {
    if (count > array->capacity) {
        MPI_Request *larger = realloc(array->requests, 2 * count * sizeof(MPI_Request));
        if (!larger) {
            return false;
        }
        array->requests = larger;
        array->capacity = 2 * count;
    }
    return true;
}

uint64_t keep_array(int count, const MPI_Request *requests, bool is_poll) {
    if (USUALLY(count < LONG_ARRAY) || !requests) {
        return 0;
    }
    uint64_t hash = hash_of(requests, (size_t)count);
    struct array *array = choose(hash, (uintptr_t)requests);
    array->used = ++uses;
    array->loop = is_poll ? present_loop() : array->loop;
    if (array->hash == hash) {
        return hash;
    }
    if (!reserve(array, (size_t)count)) {
        return 0;
    }
    usual.address = usual.address ? usual.address : (uintptr_t)requests | 1U;
    open_draft();
    spell((uint64_t)(array - arrays));
    spell(hash);
    spell((uintptr_t)requests);
    spell(sizeof(MPI_Request));
    spell(usual.address);
    spell_edits(array, requests, (size_t)count);
    end_spelling();
    publish_draft(ARRAY);
    make_room();
    memcpy(array->requests, requests, (size_t)count * sizeof(MPI_Request));
    array->hash = hash;
    array->address = (uintptr_t)requests;
    array->count = (size_t)count;
    return hash;
}
