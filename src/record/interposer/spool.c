/* Keeps a moving window of the spool file mapped. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 18, SLACK_BYTES = 64 };

struct spool spool;

static int file = -1;
static uint8_t *window;
static size_t window_bytes;
static uint64_t window_place;
/* Takes what is left of a call once the file can grow no more. */
static uint8_t bin[2 * SLACK_BYTES];

/* Fills the file with zeros up to `end`. A store to a page that the disk has no room for would be SIGBUS,
 * and pages that were written are mapped in half the time of those that were only allocated. */
static bool lengthen(uint64_t end) {
    static uint8_t zeros[WINDOW_BYTES];
    static uint64_t length;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    while (length < end) {
        ssize_t written = write(file, zeros, end - length < sizeof zeros ? end - length : sizeof zeros);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        length += written < 0 ? 0 : (uint64_t)written;
    }
    return true;
}

static void *map(uint64_t place, size_t bytes) {
    if (!lengthen(place + bytes)) {
        return NULL;
    }
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)place);
    return start == MAP_FAILED ? NULL : start;
}

/* Maps the file from `first`, with room to write at `place`. */
static bool move_window(uint64_t first, uint64_t place) {
    first -= first % (uint64_t)sysconf(_SC_PAGESIZE);
    /* The file grows by whole aligned blocks, which the kernel can keep as large pages. */
    uint64_t end = (place + (uint64_t)2 * SLACK_BYTES + WINDOW_BYTES) / WINDOW_BYTES * WINDOW_BYTES;
    size_t bytes = (size_t)(end - first);
    uint8_t *start = map(first, bytes);
    if (!start) {
        return false;
    }
#ifdef MADV_POPULATE_WRITE
    /* One call costs less than a fault for each page. An older kernel refuses, and faults. */
    (void)madvise(start, bytes, MADV_POPULATE_WRITE);
#endif
    if (window) {
        munmap(window, window_bytes);
    }
    window = start;
    window_bytes = bytes;
    window_place = first;
    spool.next = spool_at(place);
    spool.end = start + bytes - SLACK_BYTES;
    return true;
}

bool spool_create(const char *folder, int rank, int ranks) {
    static const char suffix[] = ".spool";
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%d-XXXXXX%s", folder, rank, suffix);
    file = mkostemps(path, sizeof suffix - 1, O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    spool.header = map(0, sizeof(struct header));
    if (!spool.header || !move_window(0, sizeof(struct header))) {
        return false;
    }
    spool.header->rank = (uint64_t)rank;
    spool.header->ranks = (uint64_t)ranks;
    (void)gethostname(spool.header->node, NODE_BYTES - 1);
    __atomic_signal_fence(__ATOMIC_RELEASE);
    memcpy(spool.header->version, "mpisim05", sizeof spool.header->version);
    return true;
}

void spool_close(void) {
    if (!spool.is_full && ftruncate(file, (off_t)spool_place()) != 0) {
        /* The zeros that stay end the spool just as well. */
        errno = 0;
    }
    munmap(window, window_bytes);
    close(file);
    spool.is_closed = true;
}

void spool_grow(void) {
    int programs_errno = errno;
    size_t drafted = spool.draft ? (size_t)(spool.next - spool.draft) : 0;
    uint64_t place = spool_place();
    if (!spool.is_full && move_window(spool.pinned ? spool.pinned : place - drafted, place)) {
        spool.draft = spool.draft ? spool.next - drafted : NULL;
    } else {
        __atomic_store_n(&spool.header->trouble, NO_ROOM, __ATOMIC_RELAXED);
        spool.is_full = true;
        spool.draft = spool.draft ? bin : NULL;
        spool.next = bin + 1;
        spool.end = bin + SLACK_BYTES;
    }
    errno = programs_errno;
}

uint64_t spool_place(void) {
    return spool.is_full ? 0 : window_place + (uint64_t)(spool.next - window);
}

uint8_t *spool_at(uint64_t place) {
    return window + (place - window_place);
}

void open_draft(void) {
    spool.draft = spool.next++;
}

void publish_draft(enum mark mark) {
    __atomic_store_n(spool.draft, (uint8_t)mark, __ATOMIC_RELEASE);
    spool.draft = NULL;
}

void discard_draft(void) {
    memset(spool.draft, 0, (size_t)(spool.next - spool.draft));
    spool.next = spool.draft;
    spool.draft = NULL;
}

/* Seven bits a byte, lowest first, and six in the last. No byte of a number is zero. */
void spell(uint64_t number) {
    make_room();
    uint8_t *next = spool.next;
    for (; number >= 0x40U; number >>= 7U) {
        *next++ = (uint8_t)(number | 0x80U);
    }
    *next++ = (uint8_t)(number | 0x40U);
    spool.next = next;
}

void spell_text(const char *text) {
    for (; *text; text++) {
        spell((uint8_t)*text);
    }
}

void write_ticks(enum mark mark, uint64_t ticks) {
    if (ticks == 0) {
        return;
    }
    if (spool.draft) {
        *spool.next++ = (uint8_t)mark;
        spell(ticks);
    } else {
        open_draft();
        spell(ticks);
        publish_draft(mark);
    }
}
