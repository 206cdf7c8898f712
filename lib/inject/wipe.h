/* Gives the memory of a live recording's tables back to the system, as a reset does. */
#pragma once

#include "inject/area.h"

struct wipe {
    bool traces_too;
    bool ignore_seccomp;
    /* Runs once all threads are held, and must start a new epoch, so that no record counts. */
    struct error *(*begin)(void *context);
    void *context;
};

/* Whatever step fails or is memprof's last, the recording goes on. */
MUST_CHECK struct error *inject_wipe(struct process *process, const struct area *area,
                                     const struct wipe *wipe);
