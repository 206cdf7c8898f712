/* Writes hooks into the code of a process whose threads are all held. */
#pragma once

#include "inject/area.h"
#include "inject/hooks.h"
#include "process/hold.h"

/* Fails unless the patches can be applied now. Reads the originals of GOT slots. */
MUST_CHECK struct error *patches_check(struct hold *hold, const struct hook_code *code);
/* Adds them to the area's undo log, and then applies them. Their stubs must be in place. */
MUST_CHECK struct error *patches_apply(struct hold *hold, const struct hook_code *code,
                                       struct area *area);
