/* Finds a call's site from the machine's stack.
 *
 * Unwinding takes a microsecond, so a stack is remembered by its innermost return address and its depth. A wrapper's
 * callers may have both in common. So the places of the outer return addresses are remembered too, and read each time.
 */
#include "inline.h"
#include "sites.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum {
    BUCKET_BITS = 12,
    /* Beyond this, all are forgotten. Arrays of varying length can give one site any number of depths. */
    MAX_STACKS = 1 << 15,
};

struct frame {
    const uintptr_t *place;
    uintptr_t address;
};

struct stack {
    struct caller caller;
    struct stack *next;
    /* 0 for a call from mpi4py. */
    uint32_t site;
    unsigned count;
    /* Those beyond the caller's. */
    struct frame outer[MAX_FRAMES - 1];
};

static struct stack *buckets[1U << BUCKET_BITS];

INLINE struct stack **bucket_of(struct caller caller) {
    return &buckets[(uint32_t)(caller.address + caller.depth) * 0x9e3779b1U >> (32U - BUCKET_BITS)];
}

/* Each frame that is the same shows that the next place is within the stack. */
INLINE bool is_current(const struct stack *stack, struct caller caller) {
    if (RARELY(stack->caller.address != caller.address) || RARELY(stack->caller.depth != caller.depth)) {
        return false;
    }
    for (unsigned at = 0; at < stack->count; at++) {
        if (RARELY(*stack->outer[at].place != stack->outer[at].address)) {
            return false;
        }
    }
    return true;
}

static bool is_in(uintptr_t address, const char *part_of_path) {
    const struct binary *binary = binary_at(address);
    return binary && strstr(binary->path, part_of_path);
}

struct unwinding {
    struct stack *stack;
    /* Where the last frame ended, once the caller's has been reached. */
    uintptr_t reached;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data) {
    struct unwinding *unwinding = data;
    struct stack *stack = unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    uintptr_t end = _Unwind_GetCFA(context);
    if (!unwinding->reached) {
        unwinding->reached = end > stack->caller.depth && address == stack->caller.address ? end : 0;
        return _URC_NO_REASON;
    }
    /* The C library calls the program only to start it, a thread or a handler. */
    if (!binary_at(address) || is_in(address, "/libc.so")) {
        return _URC_END_OF_STACK;
    }
    /* On x86 the return address is a frame's last word. */
    for (const uintptr_t *place = (const uintptr_t *)end - 1; (uintptr_t)place >= unwinding->reached; place--) {
        if (*place == address) {
            stack->outer[stack->count++] = (struct frame){place, address};
            unwinding->reached = end;
            return stack->count < MAX_FRAMES - 1 ? _URC_NO_REASON : _URC_END_OF_STACK;
        }
    }
    return _URC_END_OF_STACK;
}

static void spell_address(uintptr_t address) {
    const struct binary *binary = binary_at(address);
    if (binary) {
        spell_machine_frame(binary->path, binary->build_id, address - binary->base);
    }
}

static uint32_t number(const struct stack *stack) {
    uint64_t hash = hash_frame(0, stack->caller.address);
    for (unsigned at = 0; at < stack->count; at++) {
        hash = hash_frame(hash, stack->outer[at].address);
    }
    uint32_t site = known_site(hash);
    if (site) {
        return site;
    }
    site = open_site(hash);
    if (site) {
        spell_address(stack->caller.address);
        for (unsigned at = 0; at < stack->count; at++) {
            spell_address(stack->outer[at].address);
        }
        close_site();
    }
    return site;
}

static __attribute__((noinline)) const struct stack *remember(struct caller caller) {
    static struct stack stacks[MAX_STACKS];
    static size_t count;
    int programs_errno = errno;
    if (count == MAX_STACKS) {
        memset(buckets, 0, sizeof buckets);
        count = 0;
    }
    struct stack *stack = &stacks[count++];
    *stack = (struct stack){.caller = caller, .next = *bucket_of(caller)};
    *bucket_of(caller) = stack;
    if (!is_in(caller.address, "/mpi4py/MPI.")) {
        (void)_Unwind_Backtrace(visit, &(struct unwinding){stack, 0});
        stack->site = number(stack);
    }
    errno = programs_errno;
    return stack;
}

uint32_t site_of(struct caller caller, bool may_wait) {
    const struct stack *stack = *bucket_of(caller);
    while (USUALLY(stack) && RARELY(!is_current(stack, caller))) {
        stack = stack->next;
    }
    if (RARELY(!stack)) {
        stack = remember(caller);
    }
    return USUALLY(stack->site) ? stack->site : python_site(may_wait);
}
