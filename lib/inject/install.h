/*
 * Loads the agent and patches the VM, in one hold. After each step the process is sound: the undo
 * log comes before the patches, each patch is valid alone, and the gate opens last.
 */
#pragma once

#include "inject/plan.h"

struct installation {
    struct agent_session session;
    uint64_t max_memory;
    bool ignore_seccomp;
    bool skips_buffers;
    struct tracing tracing;
    struct native_setup native;     /* only its interval is the caller's to set */
    struct trace_readings readings; /* with which the window starts */

    /* Results. */
    struct buffer_setup buffers;
    uint64_t area;
    int shared_fd; /* the caller's to close */
};

MUST_CHECK struct error *inject_install(struct plan *plan, struct installation *installation);
/*
 * Fails as inject_install() would, and changes nothing. It stops a thread only to read its seccomp
 * filter, which stays undecided while `memprof run` traces the process.
 */
MUST_CHECK struct error *inject_check(struct plan *plan, struct installation *installation,
                                      bool *seccomp_undecided);
/* For empty tables. Epochs that follow each other would repeat an earlier cache generation. */
uint32_t random_epoch(void);
/* A window that starts now. */
struct agent_window window_starting_now(uint32_t epoch);
