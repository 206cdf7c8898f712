/* Finds the leaks of a live process, from snapshots before and after a wait. */
#pragma once

#include "heap/leaks.h"
#include "snapshot/snapshot.h"

struct leak_check {
    struct snapshot_options options;
    uint64_t duration;
    /* Called every so often during the wait, first with 0. It ends the wait by returning false. */
    bool (*waiting)(const struct leak_check *leak_check, pid_t pid, uint64_t waited);
};

/* Adds sentences (char *) to `warnings`. Objects have sites only if the process is attached. */
MUST_CHECK struct error *leak_check_run(struct process *process,
                                        const struct leak_check *leak_check, struct leaks **leaks,
                                        GPtrArray *warnings);
