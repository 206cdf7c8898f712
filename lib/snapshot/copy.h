/*
 * A throwaway copy of a process, traced by the calling thread. It has the same shared memory as
 * the original, so it runs in a sandbox: the kernel makes none of its system calls
 * unless they are found here to touch only its own memory, and shared mappings are read-only.
 * It dies with memprof and with the original.
 */
#pragma once

#include "snapshot/guard.h"
#include "snapshot/spare_memory.h"

struct copy {
    struct process *original; /* borrowed */
    struct process *process;
    struct launch launch;
    bool has_read_barrier; /* the caller's: Ruby's handler is given faults on protected pages */
    bool ended_compaction;

    /* Private. */
    GArray *shared;
    bool seized;
    sigset_t signals_before;
    struct guard *guard;
};

enum copy_stop {
    COPY_TRAPPED,
    COPY_RETURNED, /* from the function of copy_enter() */
    COPY_BLOCKED,  /* it came to a system call that is not allowed */
    COPY_CRASHED,
    COPY_TIMED_OUT,
};

MUST_CHECK struct error *copy_create(struct process *original, const struct launch_request *request,
                                     struct copy **copy, uint64_t *longest_pause);
void copy_destroy(struct copy *copy);
DEFINE_SCOPED(copy)

/* Takes an error, or NULL. One that says that the copy is gone becomes one that says why. */
MUST_CHECK struct error *copy_explain(struct copy *copy, struct error *error);

/* Gives zeroed private memory, which counts only as it is touched. */
MUST_CHECK struct error *copy_map(struct copy *copy, uint64_t size, int protection,
                                  uint64_t *address);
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
