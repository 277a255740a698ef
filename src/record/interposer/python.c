/* Finds a call's site from the stack of the Python interpreter, of version 3.9 or later. */
#include "sites.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef struct object object;

static struct {
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Check)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int);
    object *(*PyEval_GetFrame)(void);
    object *(*PyFrame_GetBack)(object *);
    object *(*PyFrame_GetCode)(object *);
    int (*PyFrame_GetLineNumber)(object *);
    object *(*PyObject_GetAttrString)(object *, const char *);
    object *(*PyUnicode_EncodeFSDefault)(object *);
    const char *(*PyBytes_AsString)(object *);
    void (*PyErr_Fetch)(object **, object **, object **);
    void (*PyErr_Restore)(object *, object *, object *);
    void (*Py_IncRef)(object *);
    void (*Py_DecRef)(object *);
} python;

static bool find(void *function, const char *name) {
    void *symbol = dlsym(RTLD_DEFAULT, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

#define FIND(name) find(&python.name, #name)

static bool is_running(void) {
    static bool has_looked;
    static bool is_found;
    if (!has_looked) {
        has_looked = true;
        is_found = FIND(Py_IsInitialized) && FIND(PyGILState_Check) && FIND(PyGILState_Ensure) &&
                   FIND(PyGILState_Release) && FIND(PyEval_GetFrame) && FIND(PyFrame_GetBack) &&
                   FIND(PyFrame_GetCode) && FIND(PyFrame_GetLineNumber) && FIND(PyObject_GetAttrString) &&
                   FIND(PyUnicode_EncodeFSDefault) && FIND(PyBytes_AsString) && FIND(PyErr_Fetch) &&
                   FIND(PyErr_Restore) && FIND(Py_IncRef) && FIND(Py_DecRef);
    }
    return is_found && python.Py_IsInitialized();
}

struct frame {
    object *code;
    int line;
};

/* The bytes of an attribute that is text, or NULL. */
static object *encoded(object *code, const char *attribute) {
    object *text = python.PyObject_GetAttrString(code, attribute);
    object *bytes = text ? python.PyUnicode_EncodeFSDefault(text) : NULL;
    python.Py_DecRef(text);
    return bytes;
}

static void spell_frame(struct frame frame) {
    object *file = encoded(frame.code, "co_filename");
    object *function = file ? encoded(frame.code, "co_name") : NULL;
    if (function) {
        spell_source_frame(python.PyBytes_AsString(file), python.PyBytes_AsString(function), frame.line);
    }
    python.Py_DecRef(file);
    python.Py_DecRef(function);
}

static uint32_t add_site(uint64_t hash, const struct frame *frames, int count) {
    uint32_t site = open_site(hash);
    if (site) {
        object *error[3];
        python.PyErr_Fetch(&error[0], &error[1], &error[2]);
        for (int at = 0; at < count; at++) {
            /* The code is kept from now on, so that no other can get its address. */
            python.Py_IncRef(frames[at].code);
            spell_frame(frames[at]);
        }
        python.PyErr_Restore(error[0], error[1], error[2]);
        close_site();
    }
    return site;
}

static uint32_t read_stack(void) {
    struct frame frames[MAX_FRAMES];
    int count = 0;
    uint64_t hash = 1;
    /* A running frame keeps its code and its caller alive, so references are given back at once. */
    for (object *frame = python.PyEval_GetFrame(); frame && count < MAX_FRAMES; count++) {
        frames[count] = (struct frame){python.PyFrame_GetCode(frame), python.PyFrame_GetLineNumber(frame)};
        python.Py_DecRef(frames[count].code);
        hash = hash_frame(hash_frame(hash, (uintptr_t)frames[count].code), (uint64_t)frames[count].line);
        frame = python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
    }
    uint32_t site = known_site(hash);
    return site || count == 0 ? site : add_site(hash, frames, count);
}

uint32_t python_site(bool may_wait) {
    int programs_errno = errno;
    uint32_t site = 0;
    if (is_running() && (may_wait || python.PyGILState_Check())) {
        int state = python.PyGILState_Ensure();
        site = read_stack();
        python.PyGILState_Release(state);
    }
    errno = programs_errno;
    return site;
}
