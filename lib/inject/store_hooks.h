/* Adds the hooks on stores to a live recording, and takes them out again. Each takes one hold. */
#pragma once

#include "process/process.h"

/* The process must be locked. `*added` is false if they were in already, or this Ruby has none. */
MUST_CHECK struct error *store_hooks_add(struct process *process, uint64_t recording_id,
                                         bool *added);
/* The process must be locked. It does nothing if that recording has ended. */
MUST_CHECK struct error *store_hooks_remove(struct process *process, uint64_t recording_id);
