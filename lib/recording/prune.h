/*
 * Makes room in the tables of a long recording with a sparse shadow. Totals, retained objects and
 * the peak stay as they are. Of the other rows, the lightest lose their stacks or are dropped.
 */
#pragma once

#include "recording/live.h"

/* `size_after_last` is what the last prune left, or 0. */
bool recording_needs_pruning(const struct live *live, const struct agent_shared *header,
                             uint64_t size_after_last);
/*
 * Holds the process for a moment, and sets `*size` to what is left. The epoch and all rows' indexes
 * change: `live->peak` follows, and the census is stale. If memprof dies meanwhile, the recording
 * is as after a reset. It needs the lock.
 */
MUST_CHECK struct error *recording_prune(struct live *live, uint64_t *size);
