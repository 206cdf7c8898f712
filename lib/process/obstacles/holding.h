/* Foresees what a hold would run into, without stopping the process. */
#pragma once

#include "process/process.h"

/* Fails as a hold would. `is_run` tells that a memprof traces it, which would have to let go. */
MUST_CHECK struct error *holding_check(const struct process *process, bool *is_run);
/* Whether a thread is stopped by a signal at an address in [start, end). */
bool process_is_stopped_in(const struct process *process, uint64_t start, uint64_t end);
