/*
 * A handle on one program in one process. It is made of descriptors, so it never comes to mean
 * another: once the process exits or execs, whatever uses it fails, mostly with ERROR_GONE.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/scope.h"
#include "process/status.h"

struct process {
    pid_t pid;
    uint64_t started; /* nanoseconds after boot, which tells it from others with this pid */
    int proc_fd;
    int memory_fd;
    GBytes *auxv;
    bool stopped_by_caller; /* the calling thread traces its main thread, and has it stopped */
    GArray *patches;        /* struct patch: what process_read_unpatched() undoes */
};

/* Fails, naming the cause, unless this user may trace it. A thread's id stands for its process. */
MUST_CHECK struct error *process_open(pid_t pid, struct process **process);
/* The same, but fails with ERROR_GONE if the pid is by now that of a process that started later. */
MUST_CHECK struct error *process_reopen(pid_t pid, uint64_t started, struct process **process);
void process_destroy(struct process *process);
DEFINE_SCOPED(process)

MUST_CHECK struct error *process_gone_error(const struct process *process);
bool process_is_same_program(const struct process *process);
/* With memprof. `kind` is a name in /proc/PID/ns. */
bool process_shares_namespace(const struct process *process, const char *kind);
/* A file of its /proc folder. Unlike process_file(), it is never that of a later program. */
MUST_CHECK struct error *process_read_own_file(const struct process *process, const char *name,
                                               char **text);
/* A value from the auxiliary vector, or 0. */
uint64_t process_auxv(const struct process *process, uint64_t type);

/* The usual wait for another memprof to finish. */
#define LOCK_TIMEOUT SECONDS(20)

/* Serialises the memprof processes that work on one target. Destroying the handle unlocks too. */
MUST_CHECK struct error *process_lock(struct process *process, uint64_t timeout);
void process_unlock(struct process *process);
