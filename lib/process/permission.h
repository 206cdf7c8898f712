/* Finds out why the kernel refused access to a process, since it only ever says EPERM. */
#pragma once

#include "process/process.h"

/* The `ptrace_scope` at which a process can allow others than its ancestors to trace it. */
#define YAMA_SCOPE_RELATIONAL 1

struct permission_facts {
    pid_t pid;
    pid_t tracer; /* 0 if there is none, or it does not matter */
    const char *tracer_name;
    uid_t own_uid;
    uid_t target_uid;
    bool same_owner;
    bool has_capability;       /* CAP_SYS_PTRACE */
    bool target_is_privileged; /* it has capabilities that we lack, or another group */
    bool files_are_foreign;    /* its files in /proc are another user's */
    bool hides_its_program;    /* we may not even see its exe, which Yama never forbids */
    bool files_are_closed;     /* they are foreign, and we lack DAC_OVERRIDE */
    bool under_seccomp;
    int yama_scope;
    bool yama_scope_is_assumed;
};

MUST_CHECK struct error *permission_explain(const struct permission_facts *facts);
/* Its `ptrace_scope`, or 0 if the kernel has no Yama. */
int yama_scope(void);
/* Whether Yama lets memprof trace only its descendants, and processes that have allowed it. */
bool yama_needs_consent(void);
/* Gathers the facts. Another tracer is an obstacle only when `tracing`. */
MUST_CHECK struct error *permission_error(pid_t pid, bool tracing);
/* The process that traces `pid`, or 0. */
pid_t process_tracer(pid_t pid);
/* Such a tracer lets go when it is asked to. */
bool tracer_is_memprof(pid_t tracer);
