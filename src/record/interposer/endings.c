/* Notes in the spool's header what is ending this rank: MPI_Abort, an MPI error, a crash or an exit.
 *
 * Each then takes its usual course, with the messages, the core dump and the status that it has without the recorder.
 */
#include "interpose.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The rank's process. A child that it forks shares the header, but ends by itself. */
static pid_t rank_process;
static THREAD_LOCAL bool has_noted;
static struct sigaction earlier_actions[NSIG];

static bool is_rank(void) {
    return rank_process && getpid() == rank_process;
}

/* The first cause stands, since MPI ends a rank by an exit or a signal. */
static bool note_ending(enum ending ending, int number) {
    uint64_t none = NO_ENDING;
    if (!is_rank() ||
        !__atomic_compare_exchange_n(&spool.header->ending, &none, ending, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        return false;
    }
    spool.header->ending_number = number;
    spool.header->ending_text[0] = '\0';
    has_noted = true;
    return true;
}

void withdraw_ending(void) {
    if (has_noted) {
        has_noted = false;
        __atomic_store_n(&spool.header->ending, NO_ENDING, __ATOMIC_RELAXED);
    }
}

static void name_ending(const char *text) {
    memcpy(spool.header->ending_text, text, strnlen(text, ENDING_BYTES - 2) + 1);
}

#define NAMED_SIGNAL(name) \
    { name, #name }

static const struct {
    int number;
    const char *name;
} crashes[] = {NAMED_SIGNAL(SIGABRT), NAMED_SIGNAL(SIGBUS), NAMED_SIGNAL(SIGFPE), NAMED_SIGNAL(SIGILL),
               NAMED_SIGNAL(SIGSEGV)};

enum { CRASHES = sizeof crashes / sizeof *crashes };

static void on_crash(int number, siginfo_t *details, void *context) {
    bool is_noted = note_ending(SIGNAL, number);
    for (int at = 0; is_noted && at < CRASHES; at++) {
        if (crashes[at].number == number) {
            name_ending(crashes[at].name);
        }
    }
    const struct sigaction *earlier = &earlier_actions[number];
    if (earlier->sa_handler == SIG_DFL) {
        /* The signal is blocked until this handler returns, so it strikes where the first one did. */
        sigaction(number, earlier, NULL);
        (void)raise(number);
        return;
    }
    if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, details, context);
    } else {
        earlier->sa_handler(number);
    }
    /* A handler that lets the rank die restores the default action first. `abort` does that after any handler. */
    struct sigaction current;
    if (is_noted && number != SIGABRT && sigaction(number, NULL, &current) == 0 && current.sa_handler != SIG_DFL) {
        withdraw_ending();
    }
}

void watch_for_endings(void) {
    rank_process = getpid();
    for (int at = 0; at < CRASHES; at++) {
        struct sigaction *earlier = &earlier_actions[crashes[at].number];
        if (sigaction(crashes[at].number, NULL, earlier) == 0 && earlier->sa_handler != SIG_IGN) {
            struct sigaction action = *earlier;
            action.sa_sigaction = on_crash;
            action.sa_flags |= SA_SIGINFO;
            sigaction(crashes[at].number, &action, NULL);
        }
    }
}

/* It runs after the program's own exit handlers, which may still call MPI_Finalize. */
static __attribute__((destructor)) void on_exit_of_process(void) {
    (void)note_ending(EXIT, 0);
}

EXPORTED int MPI_Abort(MPI_Comm comm, int error_code) {
    static struct call call = NAMED("MPI_Abort");
    bool is_recorded = enter_bare(&call, CALLER);
    bool is_noted = note_ending(ABORT, error_code);
    int code = LIBRARY(Abort)(comm, error_code);
    /* MPICH 5 returns with success while the launcher is yet to end the job. The recording stays in this call. */
    if (code != MPI_SUCCESS && is_noted) {
        withdraw_ending();
    }
    if (code != MPI_SUCCESS && is_recorded) {
        leave(refusal());
    }
    return code;
}
ALSO_AS_PMPI(Abort);

/* MPI has no way to watch errors but to replace the error handler, which would change the library's message. Both
 * families hand every error to the handler through a function of their own that they export, so that is interposed.
 * With a build that binds its own functions, or with other names for them, the error goes unnamed. */

static bool is_error_code(int code) {
#ifdef OPEN_MPI
    /* Asking about a number that is not one of its classes is itself a fatal error. */
    return code > MPI_SUCCESS && code <= MPI_ERR_RMA_SHARED;
#else
    return code > MPI_SUCCESS;
#endif
}

static bool before_error_handler(int code) {
    if (!is_error_code(code) || spool.is_closed || !note_ending(ERROR_RAISED, code)) {
        return false;
    }
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    LIBRARY(Error_class)(code, &code);
    LIBRARY(Error_string)(code, text, &length);
    name_ending(text);
    may_call_back();
    return true;
}

#define PASSES_ERRORS(name, parameters, arguments) \
    EXPORTED int name parameters; \
    int name parameters { \
        static struct call call = NAMED(#name); \
        uint64_t calling_back = recorder.calling_back; \
        bool is_noted = before_error_handler(code); \
        int result = ((__typeof__(&name))real_function(&call))arguments; \
        if (is_noted) { \
            recorder.calling_back = calling_back; \
            withdraw_ending(); \
        } \
        return result; \
    } \
    EXPORTED int name parameters

#ifdef OPEN_MPI
PASSES_ERRORS(ompi_errhandler_invoke, (void *handler, void *object, int kind, int code, const char *caller),
              (handler, object, kind, code, caller));
#else
PASSES_ERRORS(MPIR_Err_return_comm, (void *comm, const char *caller, int code), (comm, caller, code));
PASSES_ERRORS(MPIR_Err_return_win, (void *window, const char *caller, int code), (window, caller, code));
#endif
