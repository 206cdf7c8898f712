/*
 * A thread that looks after a copy, whatever the rest of memprof is doing. It kills the copy if
 * memory runs short or its time is up. It also keeps telling the helper thread to wait, so that
 * the helper kills the copy if memprof is frozen: the sooner, the less room there is.
 */
#pragma once

#include "snapshot/launcher.h"

struct guard;

/* `launch` must last as long, and its copy be traced, so that its pid stays its own. */
MUST_CHECK struct error *guard_start(const struct process *original, const struct launch *launch,
                                     struct guard **guard);
/* Returns why it killed the copy, or NULL. */
struct error *guard_stop(struct guard *guard);
