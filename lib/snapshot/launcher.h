/*
 * Makes a copy of a process that the process cannot notice. A raw helper thread clones it, reaps
 * it and exits. Their code stays in two pages of the target, which the next snapshot reuses.
 */
#pragma once

#include <stdatomic.h>

#include "process/hold.h"

struct saved_thread {
    pid_t id;
    struct registers registers;
    GBytes *vector_state; /* only of a thread that was not waiting */
};

struct launch_request {
    const GArray *modules;
    bool ignore_seccomp;
    uint64_t unsafe_start; /* no thread may be running code in this range */
    uint64_t unsafe_end;
    hold_work_fn *while_held; /* optional: runs once `copy` is known, before the threads go on */
    void *context;
};

struct launch {
    pid_t copy; /* it has one thread, and exits in a few seconds unless it is seized */
    pid_t helper;
    uint64_t code;          /* the address of launcher_code */
    GArray *threads;        /* struct saved_thread, as they were when it was made */
    atomic_bool has_cloned; /* from then on, another thread may call launch_renew() */
};

/*
 * `launch` starts as zeros, and `lease` is as for launch_renew(). Locks the process meanwhile,
 * and raises `*longest_pause` as hold_run() does.
 */
MUST_CHECK struct error *launch_copy(struct process *process, const struct launch_request *request,
                                     uint64_t lease, struct launch *launch,
                                     uint64_t *longest_pause);
/* The helper kills the copy unless this is called again within `lease`. */
void launch_renew(const struct process *process, const struct launch *launch, uint64_t lease);
/* Call it once the copy is dead. Waits a moment for the helper to end. */
void launch_finish(const struct process *process, struct launch *launch);
