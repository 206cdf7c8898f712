/* Stops a process's threads and lets them go, for hold.c. All of it runs on the tracer's thread. */
#pragma once

#include "base/clock.h"
#include "process/hold.h"

/* A thread in vfork or in uninterruptible I/O cannot stop, and the others must not wait for it. */
#define STOP_TIMEOUT MILLISECONDS(50)

struct stopping {
    struct hold hold;
    pid_t slow_thread; /* a thread that is slow to stop, or 0 */
    uint64_t began;    /* when the first thread was stopped, or 0 */
};

MUST_CHECK struct error *stop_all_threads(struct stopping *stopping);
void release_threads(const struct hold *hold);
/*
 * Afterwards, while the others run: waits for the threads that got no CPU in time to stop. The
 * interrupt has already ended their waits, which would fail with EINTR unless they are resumed.
 */
void release_late_threads(struct hold *hold);
bool is_uninterruptible(const struct process *process, pid_t thread);
MUST_CHECK struct error *cannot_stop(const struct process *process, pid_t thread);
/* A signal handler that jumps out of a PTRACE_SEIZE that is stuck. */
void give_up_seizing(int signal);
