/* Finds the file that an address was loaded from. */
#include "sites.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct search {
    uintptr_t address;
    struct binary found;
    const char *name;
};

static size_t padded(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

static void read_build_id(struct binary *binary, const ElfW(Phdr) * notes) {
    const uint8_t *bytes = (const uint8_t *)(binary->base + notes->p_vaddr);
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)&bytes[at];
        size_t content = padded(at + sizeof *note + note->n_namesz, alignment);
        at = padded(content + note->n_descsz, alignment);
        if (at <= notes->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= BUILD_ID_BYTES &&
            note->n_namesz == sizeof ELF_NOTE_GNU && memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            for (size_t byte = 0; byte < note->n_descsz; byte++) {
                (void)snprintf(&binary->build_id[2 * byte], 3, "%02x", bytes[content + byte]);
            }
        }
    }
}

static int visit(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    for (int load = 0; load < object->dlpi_phnum; load++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[load];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || search->address - start >= segment->p_memsz) {
            continue;
        }
        search->name = object->dlpi_name;
        search->found = (struct binary){.start = start, .end = start + segment->p_memsz, .base = object->dlpi_addr};
        for (int at = 0; at < object->dlpi_phnum; at++) {
            if (object->dlpi_phdr[at].p_type == PT_NOTE) {
                read_build_id(&search->found, &object->dlpi_phdr[at]);
            }
        }
        return 1;
    }
    return 0;
}

/* The loader has no name for the program, and may have a relative one for a library. */
static char *absolute_path(const char *name) {
    char *path = name[0] == '/' ? NULL : realpath(name[0] ? name : "/proc/self/exe", NULL);
    return path ? path : strdup(name);
}

const struct binary *binary_at(uintptr_t address) {
    static struct binary *known;
    for (const struct binary *binary = known; binary; binary = binary->next) {
        if (binary->start <= address && address < binary->end) {
            return binary;
        }
    }
    struct search search = {.address = address};
    struct binary *binary = dl_iterate_phdr(visit, &search) ? malloc(sizeof *binary) : NULL;
    char *path = binary ? absolute_path(search.name) : NULL;
    if (!path) {
        free(binary);
        return NULL;
    }
    *binary = search.found;
    binary->path = path;
    binary->next = known;
    known = binary;
    return binary;
}
