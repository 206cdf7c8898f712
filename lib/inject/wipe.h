/* Empties or rewrites a live recording's tables, while no thread is in the agent. */
#pragma once

#include "inject/area.h"

struct wipe {
    bool traces_too;
    bool ignore_seccomp;
    /* Runs once all threads are held, and must start a new epoch, so that no record counts. */
    struct error *(*begin)(void *context);
    void *context;
};

/* Gives their memory back. Whatever step fails or is memprof's last, the recording goes on. */
MUST_CHECK struct error *inject_wipe(struct process *process, const struct area *area,
                                     const struct wipe *wipe);

/* Both functions run in one hold. */
struct rewrite {
    uint64_t area;
    struct error *(*plan)(void *context); /* it only reads */
    struct error *(*write)(void *context);
    void *context;
};

MUST_CHECK struct error *inject_rewrite(struct process *process, struct rewrite rewrite);
