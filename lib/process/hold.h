/*
 * Stops every thread of a process for a moment. Should memprof die at any point, the kernel lets
 * them go on as if nothing had happened. A hold never extends to a program that the process starts
 * with exec, which may be set-user-ID: it fails with ERROR_GONE instead.
 */
#pragma once

#include <signal.h>

#include "arch.h"
#include "process/process.h"

/* Asks a `memprof run` to stop tracing the process whose pid it carries. Harmless to any other. */
#define SIGNAL_LET_GO SIGURG

struct held_thread {
    pid_t id;
    bool stopped;
    bool is_late; /* it was interrupted, and did not stop in time */
    struct registers registers;
    uint64_t blocked; /* its signal mask */
};

struct hold {
    struct process *process;
    pid_t only_thread; /* 0: all of them */
    GArray *threads;   /* struct held_thread */
    int attempt;       /* from 0 */
    bool was_stopped;  /* by a signal, so no thread moves on between attempts */
    uint64_t deadline;
    bool abandoned; /* a thread is finishing a routine by itself, so nothing more may be done */
    GArray *signal_frames; /* see signal_frames.h */
};

/* Runs on a thread of its own, with all signals blocked. It must not print or wait. */
typedef struct error *hold_work_fn(struct hold *hold, void *context);

/*
 * Does `work` with the process held, and tries again for a while if it gives ERROR_AGAIN. Raises
 * `*longest_pause` to the longest time for which any thread was stopped.
 */
MUST_CHECK struct error *hold_run(struct process *process, hold_work_fn *work, void *context,
                                  uint64_t *longest_pause);

/* One attempt, for when there is no time for another. Its work may wait, if it has a deadline. */
MUST_CHECK struct error *hold_try(struct process *process, hold_work_fn *work, void *context,
                                  uint64_t *longest_pause);

/* hold_run() with one thread held, while the others run on. For work that only reads. */
MUST_CHECK struct error *hold_run_thread(struct process *process, pid_t thread, hold_work_fn *work,
                                         void *context, uint64_t *longest_pause);

MUST_CHECK struct error *hold_set_registers(const struct hold *hold,
                                            const struct held_thread *thread,
                                            const struct registers *registers);

enum thread_stop {
    STOP_NOT_YET,
    STOP_INTERRUPT, /* the only one in which all registers can be changed */
    STOP_SYSTEM_CALL,
    STOP_SIGNAL,
    STOP_EXEC, /* it is another program now, and must be left alone */
    STOP_EXITED,
};

/* Waits, until the hold's deadline, for a thread that was let run. */
enum thread_stop hold_wait(const struct hold *hold, pid_t thread, int *signal);
/* Brings a thread from any stop to STOP_INTERRUPT, with no user code run. */
enum thread_stop hold_interrupt(const struct hold *hold, pid_t thread, int signal);
