/* Finds the leaks of a live process and its workers, by following them through a wait. */
#pragma once

#include "heap/leaks.h"
#include "snapshot/snapshot.h"

struct leak_check {
    struct snapshot_options options;
    uint64_t duration;
    uint64_t max_memory;
    bool all_children; /* rather than the two largest */
    bool skips_children;
    /* Unless NULL, called with a process's answer so far, after each snapshot within the wait. */
    void (*compared)(const struct leaks *leaks, const GPtrArray *warnings);
    /* Called every so often during the wait, first with 0. It ends the wait by returning false. */
    bool (*waiting)(const struct leak_check *check, const GArray *pids, uint64_t waited);
};

/*
 * Adds sentences (char *) to `warnings`. If the process dies or its last snapshot fails, this gives
 * both the error and, in `*leaks`, what was learned until then.
 */
MUST_CHECK struct error *leak_check_run(pid_t pid, const struct leak_check *check,
                                        struct leaks **leaks, GPtrArray *warnings);
