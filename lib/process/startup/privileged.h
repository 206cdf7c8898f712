/*
 * The kernel withholds the privileges of a set-user-ID program from a process that an ordinary user
 * traces. So before such a program has done anything, it is made to repeat its exec, untraced.
 */
#pragma once

#include "arch.h"

/* The arguments of that exec, as addresses in the process. `path` is 0 if none is needed. */
struct privileged_exec {
    uint64_t path;
    uint64_t arguments;
    uint64_t environment;
};

/* For a process that is stopped at an exec. */
struct privileged_exec privileged_exec_find(pid_t pid);
/* For a system call stop. True if the call is now that exec, and the caller must detach. */
bool privileged_exec_repeat(const struct privileged_exec *exec, pid_t pid,
                            struct registers *registers);
