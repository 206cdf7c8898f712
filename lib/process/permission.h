/* Finds out why the kernel refused access to a process, since it only ever says EPERM. */
#pragma once

#include "process/process.h"

struct permission_facts {
    pid_t pid;
    pid_t tracer; /* 0 if there is none, or it does not matter */
    const char *tracer_name;
    uid_t own_uid;
    uid_t target_uid;
    bool same_owner;
    bool has_capability;       /* CAP_SYS_PTRACE */
    bool target_is_privileged; /* it has capabilities that we lack, or is not dumpable */
    bool files_are_closed;     /* its files in /proc are another user's, and we lack DAC_OVERRIDE */
    bool under_seccomp;
    int yama_scope;
};

MUST_CHECK struct error *permission_explain(const struct permission_facts *facts);
/* Its `ptrace_scope`, or 0 if the kernel has no Yama. */
int yama_scope(void);
/* Gathers the facts. Another tracer is an obstacle only when `tracing`. */
MUST_CHECK struct error *permission_error(pid_t pid, bool tracing);
/* The process that traces `pid`, or 0. */
pid_t process_tracer(pid_t pid);
