/* Writes hooks into the code of a process whose threads are all held. */
#pragma once

#include "inject/area.h"
#include "inject/hooks.h"
#include "process/hold.h"

/* Without a hold: fails if another tool has changed the code under these or earlier patches. */
MUST_CHECK struct error *patches_foresee(const struct process *process,
                                         const struct hook_code *code);
/* Fails unless the patches can be applied now. Reads the originals of GOT slots. */
MUST_CHECK struct error *patches_check(struct hold *hold, const struct hook_code *code);
/* Adds them to the area's undo log, and then applies them. Their stubs must be in place. */
MUST_CHECK struct error *patches_apply(struct hold *hold, const struct hook_code *code,
                                       struct area *area);
