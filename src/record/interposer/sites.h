/* Numbers the places in the program that call MPI. A site is a stack of calls. */
#ifndef MPISIM_SITES_H
#define MPISIM_SITES_H

#include <stdbool.h>
#include <stdint.h>

/* How many frames of a stack are kept. */
enum { MAX_FRAMES = 10 };

/* Where an interposed function returns to, and how deep in the stack it is. */
struct caller {
    uintptr_t address;
    uintptr_t depth;
};

/* That of the function in which it is written. */
#define CALLER ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_frame_address(0)})

/* stacks.c: the site of a call that is in progress on this thread, or 0 if it is unknown. A new one is spelled in the
 * spool. Unless it `may_wait`, it takes no lock of the program. */
uint32_t site_of(struct caller caller, bool may_wait);

/* python.c: likewise for the code that Python is running. */
uint32_t python_site(bool may_wait);

/* sites.c */

/* Adds a word to the hash of a site's frames. */
uint64_t hash_frame(uint64_t hash, uint64_t word);
/* The site whose frames have this hash, or 0. */
uint32_t known_site(uint64_t hash);
/* Numbers a site and starts its entry in the spool. Unless that gives 0, its frames and `close_site` must follow. */
uint32_t open_site(uint64_t hash);
void spell_machine_frame(const char *binary, const char *build_id, uintptr_t offset);
void spell_source_frame(const char *file, const char *function, int line);
void close_site(void);

/* binaries.c */

enum { BUILD_ID_BYTES = 32 };

/* The program or one of its libraries. */
struct binary {
    uintptr_t start;
    uintptr_t end;
    /* What is added to an address in its file. */
    uintptr_t base;
    char *path;
    /* In hexadecimal. It may be empty. */
    char build_id[2 * BUILD_ID_BYTES + 1];
    struct binary *next;
};

/* The one that holds this address, or NULL. */
const struct binary *binary_at(uintptr_t address);

#endif
