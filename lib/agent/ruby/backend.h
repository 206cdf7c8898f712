/*
 * The operations in which the families of VM differ. Each back end defines all of them under its
 * own prefix: `yarv` for Ruby 2.3 and later, and `ruby18` in agent/ruby18/.
 *
 * Nothing relocates the agent, so the table cannot hold pointers. BACKEND() picks the function
 * where it is called instead, which needs no state and no indirect call.
 */
#pragma once

#include "agent/core/agent.h"

/* Where a thread is in Ruby code. The last two words identify the line, and are never followed. */
struct ruby_position {
    uint64_t context; /* 0 in a VM that has no control frames */
    uint64_t frame;
    uint64_t place;
    uint64_t code;
};

/* For a VM that keeps its frames on the machine stack. A walk starts with all zeros. */
struct frame_cursor {
    bool has_begun;
    int line;
    const char *file;
    uint64_t frame; /* 0 after the last */
};

#define BACKEND_OPERATIONS(prefix)                                                                 \
    /* Counts an object that the fast path did not, and returns it. */                             \
    VALUE prefix##_allocated(VALUE object);                                                        \
    /* Calls `visit` for each live object. */                                                      \
    void prefix##_visit_objects(void (*visit)(void *context, VALUE object), void *context);        \
    VALUE prefix##_superclass(VALUE klass);                                                        \
    /* What the VM calls a class or module, which may be a temporary name, or NULL. */             \
    const char *prefix##_module_name(VALUE module);                                                \
    /* See current_file() and current_line(). */                                                   \
    const char *prefix##_file(void);                                                               \
    int prefix##_line(void);                                                                       \
    /* Safe on any thread. False unless that thread is running Ruby code. */                       \
    bool prefix##_find_position(struct ruby_position *position);                                   \
    /* Takes the next frame that lies below `address`. `index` is 0 if TABLE_FRAMES is full. */    \
    bool prefix##_take_frame_below(struct frame_cursor *cursor, uint64_t address, uint32_t *index)

BACKEND_OPERATIONS(yarv);
BACKEND_OPERATIONS(ruby18);

/* BACKEND(superclass, klass) calls that operation of this VM's back end. */
#define BACKEND(operation, ...)                                                                    \
    (VM.backend == BACKEND_YARV ? yarv_##operation(__VA_ARGS__) : ruby18_##operation(__VA_ARGS__))
