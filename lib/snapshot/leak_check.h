/* Finds the leaks of a live process, from snapshots before and after a wait. */
#pragma once

#include "heap/leaks.h"
#include "snapshot/snapshot.h"

struct watch {
    struct snapshot_options options;
    uint64_t duration;
    /* Called every so often during the wait, first with 0. It ends the wait by returning false. */
    bool (*waiting)(const struct watch *watch, pid_t pid, uint64_t waited);
};

/* Adds sentences (char *) to `warnings`. Objects have sites only if the process is attached. */
MUST_CHECK struct error *watch_for_leaks(struct process *process, const struct watch *watch,
                                         struct leaks **leaks, GPtrArray *warnings);
