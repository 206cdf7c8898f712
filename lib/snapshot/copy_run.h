/*
 * Running code in a copy. The kernel makes none of its system calls unless the sandbox finds that
 * they touch only the copy's own memory.
 */
#pragma once

#include "snapshot/copy.h"

enum copy_stop {
    COPY_TRAPPED,
    COPY_RETURNED, /* from the function of copy_enter() */
    COPY_BLOCKED,  /* it came to a system call that is not allowed */
    COPY_CRASHED,
    COPY_TIMED_OUT,
};

/* Makes a thread's registers call a function on its stack. */
MUST_CHECK struct error *copy_enter(const struct copy *copy, struct registers *registers,
                                    uint64_t function, uint64_t argument);
/* Runs from `registers` for at most so much CPU time, and gives them back as they are then. */
MUST_CHECK struct error *copy_run(struct copy *copy, struct registers *registers, uint64_t cpu_time,
                                  enum copy_stop *stop);
/* The same in two halves, for a caller that has work to do meanwhile. */
MUST_CHECK struct error *copy_start(struct copy *copy, const struct registers *registers);
MUST_CHECK struct error *copy_await(struct copy *copy, struct registers *registers,
                                    uint64_t cpu_time, enum copy_stop *stop);
