/*
 * Starts a program and traces its main thread, to catch each exec after the dynamic loader has
 * done its work and before the program has done any. The program never depends on its tracer.
 */
#pragma once

#include <signal.h>

#include "process/process.h"

struct startup {
    pid_t pid;
    bool traced;
    bool letting_go;
    int loader_calls_left; /* above 0 between an exec and the end of its loading */
    uint64_t loader_start;
    uint64_t loader_end;
    bool loader_is_libc;
    bool stopping_when_loaded;
};

enum startup_event {
    STARTUP_NOTHING,
    STARTUP_LOADED,    /* it is stopped, as `stopped_by_caller` means, until startup_resume() */
    STARTUP_SUSPENDED, /* by job control */
    STARTUP_ENDED,
};

/* The program gets `blocked` as its signal mask. If it cannot be run, `errnum` says why. */
MUST_CHECK struct error *startup_begin(char *const *command, const sigset_t *blocked,
                                       struct startup *startup);
/* Handles what has happened, without waiting. `status` is as from waitpid(). */
enum startup_event startup_poll(struct startup *startup, int *status);
void startup_resume(struct startup *startup);
/* For when a suspended program has been continued: it is not traced while it is suspended. */
void startup_trace_again(struct startup *startup);
/* Stops tracing at the next chance, so that another tracer can. */
void startup_let_go(struct startup *startup);
