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
    PAUSE_AT_ONCE,
};

struct guard_terms {
    struct snapshot_budget budget;
    enum pause_policy policy;

    /* What came of it, once the guard has stopped. */
    uint64_t pause;      /* for the walk, or while the copy gave its memory back; or 0 */
    bool paused_walk;    /* the pause was for the walk */
    bool paused_at_once; /* it began before the walk */
    bool timed_out;
};

struct guard;

/* Call it before launch_copy(). `launch` and `terms` must last as long as the guard. */
MUST_CHECK struct error *guard_start(struct process *original, const struct launch *launch,
                                     struct guard_terms *terms, struct guard **guard);
/* How long the helper is to wait for the guard at first. */
uint64_t guard_first_lease(const struct guard *guard);
/* The copy's pid stays its own only while it is traced. */
void guard_note_traced(struct guard *guard, bool is_traced);
/* Tells how many objects are in the walker's tables, or UINT64_MAX once all are. */
void guard_note_found(struct guard *guard, uint64_t objects);
/* While it is, nothing may be printed, since that can block. */
bool guard_is_pausing(const struct guard *guard);
/* Kills the copy, and waits until its memory is free. Returns why it did so earlier, or NULL. */
struct error *guard_stop(struct guard *guard);
