/* Takes out of a process whatever any memprof put there, but for the resident areas. */
#pragma once

#include "inject/area.h"

struct removal {
    bool keep_recording; /* leave the tables, since they are not saved yet */
    bool ignore_seccomp;

    /* Results. */
    bool found_something;
    bool memory_stays; /* since a seccomp filter might not allow freeing it */
    uint64_t pause;
};

/* Does not stop a process in which there is nothing to undo. */
MUST_CHECK struct error *inject_uninstall(struct process *process, struct removal *removal);
