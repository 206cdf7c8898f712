/*
 * A thread that looks after a copy, whatever the rest of memprof is doing. If memory runs short it
 * pauses the process, where that is allowed, and otherwise kills the copy. It also keeps telling
 * the helper thread to wait, so that the helper kills the copy if memprof is frozen or starved: the
 * sooner, the less room there is.
 */
#pragma once

#include "snapshot/launcher.h"
#include "snapshot/spare_memory.h"

enum pause_policy {
    PAUSE_NEVER,
    PAUSE_IF_SHORT,
    PAUSE_AT_ONCE, /* the hold that makes the copy lasts until the copy has ended */
};

struct guard_terms {
    struct snapshot_budget budget;
    enum pause_policy policy;

    /* What came of it, once the guard has stopped. */
    uint64_t pause;   /* the longest for which the process was stopped */
    bool paused_walk; /* it was stopped for the walk */
    bool is_final;    /* the guard gave up, and an earlier pause would not help */
};

struct guard;

/*
 * Does launch_copy() under a new guard. Gives the guard even if that fails, unless it has no
 * thread. `launch` and `terms` must last as long as the guard.
 */
MUST_CHECK struct error *guard_launch(struct process *original,
                                      const struct launch_request *request, struct launch *launch,
                                      struct guard_terms *terms, struct guard **guard);
/* The copy's pid stays its own only while it is traced. */
void guard_note_traced(struct guard *guard, bool is_traced);
/* Tells how many objects are in the walker's tables, or UINT64_MAX once all are. */
void guard_note_found(struct guard *guard, uint64_t objects);
/* While it is, nothing may be printed, since that can block. */
bool guard_is_pausing(const struct guard *guard);
/* Kills the copy, and waits until its memory is free. Returns why it did so earlier, or NULL. */
struct error *guard_stop(struct guard *guard);
