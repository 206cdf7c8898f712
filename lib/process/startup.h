/*
 * Starts a program and traces it, to catch each exec after the dynamic loader has done its work and
 * before the new program has done any. It traces the main thread alone, or else every thread of
 * every descendant. No process ever depends on its tracer.
 */
#pragma once

#include <signal.h>

#include "process/process.h"

struct startup {
    pid_t pid;
    bool follows_children;
    GHashTable *tracees; /* private: struct tracee, by pid */
    GPtrArray *lent;     /* private: those of them that startup_lend() has let go */
};

enum startup_event_kind {
    STARTUP_NOTHING,
    STARTUP_LOADED,      /* it is stopped, as `stopped_by_caller` means, until startup_resume() */
    STARTUP_TAKEN_BACK,  /* after startup_lend() */
    STARTUP_SUSPENDED,   /* the program, by job control */
    STARTUP_ENDED,       /* the program */
    STARTUP_OTHER_ENDED, /* a descendant, or another child of the caller */
};

struct startup_event {
    enum startup_event_kind kind;
    pid_t pid;
    int status;   /* of one that ended, as from waitpid() */
    bool is_late; /* it was loaded while nothing traced it, and has run since */
};

/* The program gets `blocked` as its signal mask. If it cannot be run, `errnum` says why. */
MUST_CHECK struct error *startup_begin(char *const *command, const sigset_t *blocked,
                                       bool follows_children, struct startup *startup);
/* The tracees go on by themselves when this process exits. */
void startup_clear(struct startup *startup);
/* Handles what has happened, without waiting. It reaps all of the caller's children. */
struct startup_event startup_poll(struct startup *startup);
/* Whether to poll again soon even if no SIGCHLD comes. */
bool startup_has_lent(const struct startup *startup);
void startup_resume(struct startup *startup, pid_t pid);
/* For when a suspended program has been continued: it is not traced while it is suspended. */
void startup_trace_again(struct startup *startup);
/* Stops tracing a process, or all if `pid` is none of them, so that another tracer can. */
void startup_let_go(struct startup *startup, pid_t pid);
/*
 * The same until that tracer has unlocked the process. It may do nothing at a bad moment, so the
 * other must ask again.
 */
void startup_lend(struct startup *startup, pid_t pid);
