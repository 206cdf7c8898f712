/*
 * A handle on one program in one process. It is made of descriptors, so it never comes to mean
 * another: once the process exits or execs, whatever uses it fails, mostly with ERROR_GONE.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/scope.h"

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
void process_destroy(struct process *process);
DEFINE_SCOPED(process)

MUST_CHECK struct error *process_gone_error(const struct process *process);
bool process_is_same_program(const struct process *process);
/* A value from the auxiliary vector, or 0. */
uint64_t process_auxv(const struct process *process, uint64_t type);

/* Serialises the memprof processes that work on one target. Destroying the handle unlocks too. */
MUST_CHECK struct error *process_lock(struct process *process, uint64_t patience);
void process_unlock(struct process *process);

/* What /proc says about any process, without permission to trace it. */

struct process_status {
    pid_t parent;
    uint64_t started;
    char state;   /* as ps shows it */
    bool is_copy; /* it has no exit signal, as a snapshot's copy of a process has none */
};

/* False if there is no such process, or only its zombie. */
bool process_status(pid_t pid, struct process_status *status);
bool process_exists(pid_t pid, uint64_t started);
/* A file of /proc/PID, or NULL. The caller frees it. */
char *process_file(pid_t pid, const char *name);
/* The text after "NAME:" in a status file, or "" if there is no such line. */
const char *status_field(const char *status, const char *name);
uint64_t status_number(const char *status, const char *name);
/* The name that ps shows. The caller frees it. */
char *process_command(pid_t pid);
/* The process that a thread belongs to, or the same number if there is no such thread. */
pid_t process_of_thread(pid_t thread);
