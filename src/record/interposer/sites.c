/* Spells each site once in the spool. Two are taken to be the same if their 64-bit hashes are. */
#include "sites.h"

#include "phrase.h"

#include <stdlib.h>

enum { BUCKET_BITS = 12 };

struct site {
    uint64_t hash;
    uint32_t number;
    struct site *next;
};

static struct site **bucket_of(uint64_t hash) {
    static struct site *buckets[1U << BUCKET_BITS];
    return &buckets[hash >> (64U - BUCKET_BITS)];
}

uint64_t hash_frame(uint64_t hash, uint64_t word) {
    struct phrase phrase = {hash, false};
    put(&phrase, word);
    return phrase.hash;
}

uint32_t known_site(uint64_t hash) {
    const struct site *site = *bucket_of(hash);
    while (site && site->hash != hash) {
        site = site->next;
    }
    return site ? site->number : 0;
}

uint32_t open_site(uint64_t hash) {
    static uint32_t count;
    struct site *site = malloc(sizeof *site);
    if (!site) {
        return 0;
    }
    *site = (struct site){hash, ++count, *bucket_of(hash)};
    *bucket_of(hash) = site;
    open_draft();
    return count;
}

static void spell_frame(uint64_t line, uint64_t offset, const char *file, const char *detail) {
    spell(line);
    spell(offset);
    spell_text(file);
    spell(0);
    spell_text(detail);
    spell(0);
}

void spell_machine_frame(const char *binary, const char *build_id, uintptr_t offset) {
    spell_frame(0, offset, binary, build_id);
}

void spell_source_frame(const char *file, const char *function, int line) {
    spell_frame(line > 0 ? (uint64_t)line : 1, 0, file, function);
}

void close_site(void) {
    end_spelling();
    publish_draft(SITE);
}
