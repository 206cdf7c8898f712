/*
 * Keeps memprof within the room of its own control group, which it may share with a target. The OOM
 * killer's choice cannot be relied on: the target's oom_score_adj may be 1000 too, or the group may
 * die as one.
 *
 * A timer interrupts the calling thread to look at the room, more often as the room shrinks. Unlike
 * a thread, that takes no task and cannot be starved by the code that it guards. Unlike
 * RLIMIT_DATA, it counts only pages that are touched, and also files on tmpfs.
 */
#pragma once

#include "process/room.h"

enum guard_clock {
    GUARD_ALWAYS,
    GUARD_WHILE_WORKING, /* by CPU time, which costs an idle process nothing */
};

/*
 * Called in a signal handler, and must exit. `held` is what memprof then gives back. Code that
 * has blocked signals is ended only if it goes on growing.
 */
typedef void give_up_fn(const struct room *room, uint64_t held);

/* Also offers memprof to the OOM killer, and does what room_bound_children() does. */
MUST_CHECK struct error *room_guard_start(enum guard_clock clock, give_up_fn *give_up);
/* For work that follows a wait, in which the limit may have been lowered. */
void room_guard_look_soon(void);
/* While a snapshot's copy lives, memprof gives up later, since killing the copy may be enough. */
void room_guard_be_lenient(bool is_lenient);
/*
 * From now on, each child of fork() is the OOM killer's first choice, and gets an RLIMIT_DATA that
 * fits the room. It can shed that by calling room_guard_start().
 */
void room_bound_children(void);
