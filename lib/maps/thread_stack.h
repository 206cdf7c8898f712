/* The C functions that a thread is in. */
#pragma once

#include "maps/address_space.h"

struct thread_frame {
    const struct opened_module *module; /* NULL for JIT code */
    uint64_t address;                   /* in the process */
    struct source_frame source;         /* its function is never NULL */
};

struct thread_stack {
    GArray *frames; /* struct thread_frame, innermost first, with one for each inlined call */
    bool complete;
    uint64_t pause; /* how long the thread was stopped; 0 if that was not needed */
};

MUST_CHECK struct error *thread_stack_read(const struct address_space *space, pid_t thread,
                                           struct thread_stack **stack);
void thread_stack_destroy(struct thread_stack *stack);
DEFINE_SCOPED(thread_stack)
