/*
 * A throwaway copy of a process, traced by the calling thread. It has the same shared memory as
 * the original, so those mappings are made read-only, and its code runs only in a sandbox: see
 * copy_run.h. It dies with memprof and with the original.
 */
#pragma once

#include "snapshot/guard.h"

struct copy {
    struct process *original; /* not owned */
    struct process *process;
    const struct guard_terms *terms; /* not owned */
    struct launch launch;
    bool has_read_barrier; /* set by the caller: Ruby handles faults on protected pages */
    bool ended_compaction;
    struct guard *guard; /* NULL once the copy is found dead */

    /* Private. */
    GArray *shared;
    bool seized;
    sigset_t signals_before;
};

/* `terms` must outlast the copy. */
MUST_CHECK struct error *copy_create(struct process *original, const struct launch_request *request,
                                     struct guard_terms *terms, struct copy **copy);
void copy_destroy(struct copy *copy);
DEFINE_SCOPED(copy)

/* Takes an error, or NULL. One that says that the copy is gone becomes one that says why. */
MUST_CHECK struct error *copy_explain(struct copy *copy, struct error *error);

/* Gives zeroed private memory, which counts only as it is touched. */
MUST_CHECK struct error *copy_map(struct copy *copy, uint64_t size, int protection,
                                  uint64_t *address);
