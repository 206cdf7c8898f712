/* One process that process/startup.h traces, and what to do at each of its stops. */
#pragma once

#include "process/startup.h"
#include "process/startup/privileged.h"

struct tracee {
    pid_t pid;
    uint64_t started;
    uint64_t first_seen; /* by the monotonic clock */
    bool is_program;     /* the one that was started, and not a descendant */
    bool is_suspended;   /* the program, which is not traced meanwhile */
    bool letting_go;
    GBytes *lent_auxv; /* tells whether it has started another program since; or NULL */

    int loader_calls_left; /* above 0 between an exec and the end of its loading */
    uint64_t loader_start;
    uint64_t loader_end;
    bool loader_is_libc;
    bool stopping_when_loaded;
    bool is_late;
    struct privileged_exec privileged;
};

/* Has it stop once its program is loaded, or at its next system call if that is so already. */
void tracee_await_loading(struct tracee *tracee);
/* `code` is waitid()'s si_status. The thread stays stopped only for STARTUP_LOADED. */
enum startup_event_kind tracee_handle_trap(struct tracee *tracee, pid_t thread, int code);
void tracee_resume(struct tracee *tracee, pid_t thread, int signal);

static inline bool tracee_is_loading(const struct tracee *tracee)
{
    return tracee->loader_calls_left || tracee->stopping_when_loaded;
}

static inline bool is_job_control(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}
