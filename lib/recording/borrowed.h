/*
 * A recording for the length of one command. If the process has one, it is shared and left alone.
 * Otherwise one is started, and ends with the command, however that ends: a watchdog process does
 * it if the command dies, even in the middle of the attach or detach. It leaves nothing in the
 * state folder, unless the request names an output or `memprof detach` has saved it meanwhile.
 */
#pragma once

#include "recording/attach.h"

struct borrowed {
    struct process *process; /* open and not locked */
    uint64_t id;             /* of the recording */
    bool started_here;       /* else the request's options had no effect */
    char *saved;             /* after borrowed_end(): the requested output, if it was written */

    /* Private. */
    pid_t pid;
    bool keep;
    bool is_shared;
    pid_t watchdog; /* our child; 0 when there is nothing to end */
    int watchdog_fd;
};

MUST_CHECK struct error *recording_borrow(pid_t pid, const struct attach_request *request,
                                          struct borrowed **borrowed);
/* Adds the hooks on stores, until borrowed_end() or the command's death. */
MUST_CHECK struct error *borrowed_hook_stores(struct borrowed *borrowed);
/*
 * Detaches, if the recording was started here. The target must not be locked. That it has exited
 * is no error. Sentences for the user (char *) are added to `notices`, which may be NULL.
 */
MUST_CHECK struct error *borrowed_end(struct borrowed *borrowed, GPtrArray *notices);
/* Also ends it, if that is still to do. */
void borrowed_destroy(struct borrowed *borrowed);
DEFINE_SCOPED(borrowed)
